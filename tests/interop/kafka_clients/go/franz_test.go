// Package franz drives franz-go against the server at HEADRACE_TEST_ADDRESS.
// ../test_franz_go.py starts one.
package franz

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var someTime = time.UnixMilli(1_700_000_000_000)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// scene has a topic and a group that are named after the test.
type scene struct {
	*testing.T
	ctx   context.Context
	admin *kadm.Client
}

func newScene(t *testing.T, partitions int32) scene {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	s := scene{T: t, ctx: ctx}
	s.admin = kadm.NewClient(s.connect())
	must(s.admin.CreateTopic(ctx, partitions, -1, nil, t.Name()))
	return s
}

func (s scene) connect(options ...kgo.Opt) *kgo.Client {
	address := os.Getenv("HEADRACE_TEST_ADDRESS")
	if address == "" {
		s.Fatal("HEADRACE_TEST_ADDRESS is not set")
	}
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(address))...))
	s.Cleanup(client.Close)
	return client
}

func (s scene) join(options ...kgo.Opt) *kgo.Client {
	return s.connect(append(options, kgo.ConsumeTopics(s.Name()), kgo.ConsumerGroup(s.Name()))...)
}

// send gives the records times that are a second apart.
func (s scene) send(partition int32, values ...string) {
	var records []*kgo.Record
	for i, value := range values {
		records = append(records, &kgo.Record{Topic: s.Name(), Partition: partition,
			Value: []byte(value), Timestamp: someTime.Add(time.Duration(i) * time.Second)})
	}
	client := s.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(client.ProduceSync(s.ctx, records...).First())
}

func (s scene) read(client *kgo.Client, count int) (values []string) {
	for len(values) < count {
		fetches := client.PollRecords(s.ctx, count-len(values))
		equal(s.T, fetches.Err(), nil)
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

func TestEveryCodec(t *testing.T) {
	s := newScene(t, 1)
	var sent []string
	for _, options := range [][]kgo.Opt{
		nil,
		{kgo.ProducerBatchCompression(kgo.NoCompression())},
		{kgo.ProducerBatchCompression(kgo.GzipCompression())},
		{kgo.ProducerBatchCompression(kgo.Lz4Compression())},
		{kgo.ProducerBatchCompression(kgo.ZstdCompression())},
	} {
		var records []*kgo.Record
		for range 2000 {
			sent = append(sent, fmt.Sprint(strings.Repeat("word", 200), len(sent)))
			records = append(records, &kgo.Record{Topic: s.Name(), Value: []byte(sent[len(sent)-1])})
		}
		equal(t, s.connect(options...).ProduceSync(s.ctx, records...).FirstErr(), nil)
		equal(t, records[len(records)-1].Offset, int64(len(sent)-1))
	}
	equal(t, s.read(s.connect(kgo.ConsumeTopics(s.Name())), len(sent)), sent)
}

func TestAGroupGoesOnFromItsCommit(t *testing.T) {
	s := newScene(t, 1)
	s.send(0, "a", "b", "c")
	first := s.join()
	equal(t, s.read(first, 2), []string{"a", "b"})
	equal(t, first.CommitUncommittedOffsets(s.ctx), nil)
	first.Close()

	equal(t, s.read(s.join(), 1), []string{"c"})
}

func TestASecondMemberTakesOverAPartition(t *testing.T) {
	s := newScene(t, 2)
	s.send(0, "old")
	s.send(1, "old")
	first := s.join()
	s.read(first, 2)
	equal(t, first.CommitUncommittedOffsets(s.ctx), nil)

	taken := make(chan int32, 2)
	second := s.join(kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, added map[string][]int32) {
		for _, partition := range added[s.Name()] {
			taken <- partition
		}
	}))
	select {
	case partition := <-taken:
		s.send(partition, "taken")
		s.send(1-partition, "kept")
	case <-s.ctx.Done():
		t.Fatal("gave up waiting for a rebalance")
	}

	equal(t, s.read(first, 1), []string{"kept"})
	equal(t, s.read(second, 1), []string{"taken"})
}

func TestSeekingByTime(t *testing.T) {
	s := newScene(t, 1)
	s.send(0, "a", "b", "c", "d")
	from := kgo.NewOffset().AfterMilli(someTime.UnixMilli() + 1001)

	client := s.connect(kgo.ConsumeTopics(s.Name()), kgo.ConsumeStartOffset(from))

	equal(t, s.read(client, 2), []string{"c", "d"})
}

func TestAdministeringTopics(t *testing.T) {
	s := newScene(t, 2)
	_, err := s.admin.CreateTopic(s.ctx, 1, 1, nil, s.Name())
	equal(t, errors.Is(err, kerr.TopicAlreadyExists), true)

	equal(t, must(s.admin.UpdatePartitions(s.ctx, 3, s.Name())).Error(), nil)
	equal(t, len(must(s.admin.ListTopics(s.ctx, s.Name()))[s.Name()].Partitions), 3)

	hour := kadm.AlterConfig{Name: "retention.ms", Value: kadm.StringPtr("3600000")}
	equal(t, must(s.admin.AlterTopicConfigs(s.ctx, []kadm.AlterConfig{hour}, s.Name()))[0].Err, nil)
	configs := map[string]string{}
	for _, config := range must(s.admin.DescribeTopicConfigs(s.ctx, s.Name()))[0].Configs {
		configs[config.Key] = config.MaybeValue()
	}
	equal(t, configs["retention.ms"], "3600000")

	must(s.admin.DeleteTopic(s.ctx, s.Name()))
	equal(t, must(kadm.NewClient(s.connect()).ListTopics(s.ctx)).Has(s.Name()), false)
}

func TestAdministeringGroupsAndRecords(t *testing.T) {
	s := newScene(t, 1)
	s.send(0, "a", "b", "c")
	member := s.join()
	s.read(member, 1)
	equal(t, member.CommitUncommittedOffsets(s.ctx), nil)

	group := must(s.admin.Lag(s.ctx, s.Name()))[s.Name()]
	equal(t, group.State, "Stable")
	equal(t, group.Lag.Total(), 2)

	member.Close()
	must(s.admin.DeleteGroup(s.ctx, s.Name()))
	var before kadm.Offsets
	before.AddOffset(s.Name(), 0, 2, -1)
	equal(t, must(s.admin.DeleteRecords(s.ctx, before)).Error(), nil)
	equal(t, s.read(s.join(), 1), []string{"c"})
}
