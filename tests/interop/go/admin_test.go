package interop

import (
	"slices"
	"testing"

	iggy "github.com/apache/iggy/foreign/go/contracts"
	iggyerror "github.com/apache/iggy/foreign/go/errors"
)

func TestServerAndClients(t *testing.T) {
	f, ctx := newFixture(t, 1), t.Context()
	check(t, f.Ping(ctx))
	before := try(f.GetStats(ctx)).must(t)
	f.send(iggy.PartitionId(0), 3, 10)
	equal(t, try(f.GetStats(ctx)).must(t).MessagesCount, before.MessagesCount+3)

	nodes := try(f.GetClusterMetadata(ctx)).must(t).Nodes
	equal(t, len(nodes), 1)
	equal(t, nodes[0].Role, iggy.RoleLeader)
	equal(t, nodes[0].Status, iggy.Healthy)

	newest := slices.MaxFunc(try(f.GetClients(ctx)).must(t),
		func(a, b iggy.ClientInfo) int { return int(a.ID) - int(b.ID) })
	equal(t, try(f.GetClient(ctx, newest.ID)).must(t).ClientInfo, newest)

	const pingCode, unknownCode = 1, 60000
	equal(t, len(try(f.SendBinaryRequest(ctx, pingCode, nil)).must(t)), 0)
	try(f.SendBinaryRequest(ctx, unknownCode, nil)).fails(t, iggyerror.ErrInvalidCommand)
}

func TestStreams(t *testing.T) {
	f, ctx := newFixture(t, 1), t.Context()
	try(f.CreateStream(ctx, t.Name())).fails(t, iggyerror.ErrStreamNameAlreadyExists)

	check(t, f.UpdateStream(ctx, f.stream, "renamed"))
	stream := try(f.GetStream(ctx, id(t, "renamed"))).must(t)
	equal(t, stream.Topics[0].Name, "events")
	listed := func(s iggy.Stream) bool { return s.Name == "renamed" }
	equal(t, slices.ContainsFunc(try(f.GetStreams(ctx)).must(t), listed), true)

	check(t, f.DeleteStream(ctx, f.stream))
	try(f.GetStream(ctx, f.stream)).fails(t, iggyerror.ErrStreamIdNotFound)
}

func TestTopicsAndPartitions(t *testing.T) {
	f, ctx := newFixture(t, 2, iggy.SegmentSizeOption(1<<20)), t.Context()
	check(t, f.CreatePartitions(ctx, f.stream, f.topic, 3))
	check(t, f.DeletePartitions(ctx, f.stream, f.topic, 1))
	check(t, f.UpdateTopic(ctx, f.stream, f.topic, "renamed", iggy.CompressionAlgorithmGzip,
		iggy.Hour, 1<<30))

	topic := f.details()
	equal(t, topic.Name, "renamed")
	equal(t, len(topic.Partitions), 4)
	equal(t, topic.MessageExpiry, iggy.Hour)
	equal(t, topic.MaxTopicSize, 1<<30)
	equal(t, topic.Options["segment_size"], iggy.SegmentSizeOption(1<<20).Value)
	equal(t, try(f.GetTopics(ctx, f.stream)).must(t), []iggy.Topic{topic.Topic})
	specs := try(f.DescribeOptions(ctx, iggy.OptionsScopeTopic)).must(t)
	equal(t, slices.ContainsFunc(specs,
		func(s iggy.OptionSpec) bool { return s.Key == "segment_size" }), true)

	check(t, f.DeleteTopic(ctx, f.stream, f.topic))
	equal(t, len(try(f.GetTopics(ctx, f.stream)).must(t)), 0)
}

func TestUsers(t *testing.T) {
	c, ctx := root(t), t.Context()
	created := try(c.CreateUser(ctx, "alice", "old secret", iggy.Active, nil)).must(t)
	user, name := id(t, created.Id), "alicia"
	check(t, c.ChangePassword(ctx, user, "old secret", "new secret"))
	check(t, c.UpdateUser(ctx, user, &name, nil))
	try(connect(t).LoginUser(ctx, name, "old secret")).fails(t, iggyerror.ErrInvalidCredentials)

	alicia := login(t, name, "new secret")
	try(alicia.GetUsers(ctx)).fails(t, iggyerror.ErrUnauthorized)
	granted := iggy.GlobalPermissions{ReadUsers: true, PollMessages: true}
	check(t, c.UpdatePermissions(ctx, user, &iggy.Permissions{Global: granted}))
	equal(t, len(try(alicia.GetUsers(ctx)).must(t)), 2)
	equal(t, try(c.GetUser(ctx, user)).must(t).Permissions.Global, granted)
	check(t, alicia.LogoutUser(ctx))

	check(t, c.DeleteUser(ctx, user))
	equal(t, len(try(c.GetUsers(ctx)).must(t)), 1)
}

func TestTokens(t *testing.T) {
	c, ctx := root(t), t.Context()
	token := try(c.CreatePersonalAccessToken(ctx, "laptop", 0)).must(t).Token

	holder := connect(t)
	equal(t, try(holder.LoginWithPersonalAccessToken(ctx, token)).must(t).UserId, 0)
	equal(t, try(holder.GetPersonalAccessTokens(ctx)).must(t)[0].Name, "laptop")

	check(t, c.DeletePersonalAccessToken(ctx, "laptop"))
	try(connect(t).LoginWithPersonalAccessToken(ctx, token)).
		fails(t, iggyerror.ErrInvalidPersonalAccessToken)
}
