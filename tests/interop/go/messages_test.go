package interop

import (
	"bytes"
	"slices"
	"testing"

	iggy "github.com/apache/iggy/foreign/go/contracts"
)

func TestAMessageComesBackAsSent(t *testing.T) {
	f := newFixture(t, 1)
	headers := []iggy.HeaderEntry{{
		Key:   try(iggy.NewHeaderKeyString("colour")).must(t),
		Value: iggy.HeaderValue{Kind: iggy.String, Value: []byte("red")},
	}}
	payload := bytes.Repeat([]byte("0123456789"), 300_000)
	sent := try(iggy.NewIggyMessage(payload, iggy.WithID([16]byte{42}),
		iggy.WithUserHeaders(headers))).must(t)
	try(f.SendMessages(t.Context(), f.stream, f.topic, iggy.PartitionId(0),
		[]iggy.IggyMessage{sent})).must(t)

	polled := f.poll(iggy.FirstPollingStrategy(), 10, false)
	equal(t, len(polled), 1)
	equal(t, bytes.Equal(polled[0].Payload, payload), true)
	equal(t, polled[0].Header.Id, iggy.MessageID{42})
	equal(t, try(iggy.DeserializeHeaders(polled[0].UserHeaders)).must(t), headers)
}

func TestPartitioning(t *testing.T) {
	f := newFixture(t, 3)
	for range 6 {
		f.send(iggy.None(), 1, 10)
	}
	for _, partition := range f.details().Partitions {
		equal(t, partition.MessagesCount, 2)
	}

	key := try(iggy.EntityIdString("customer 7")).must(t)
	first, second := f.send(key, 5, 10), f.send(key, 1, 10)
	equal(t, second.PartitionId, first.PartitionId)
	equal(t, []uint64{first.BaseOffset, second.BaseOffset}, []uint64{2, 7})
}

func TestPollingStrategies(t *testing.T) {
	f := newFixture(t, 1)
	equal(t, len(f.poll(iggy.FirstPollingStrategy(), 10, false)), 0)
	f.send(iggy.PartitionId(0), 4, 10)
	f.send(iggy.PartitionId(0), 4, 100_000)

	equal(t, offsets(f.poll(iggy.FirstPollingStrategy(), 2, false)), []uint64{0, 1})
	equal(t, offsets(f.poll(iggy.OffsetPollingStrategy(3), 3, false)), []uint64{3, 4, 5})
	last := f.poll(iggy.LastPollingStrategy(), 2, false)
	equal(t, offsets(last), []uint64{6, 7})
	secondBatch := iggy.TimestampPollingStrategy(last[0].Header.Timestamp)
	equal(t, offsets(f.poll(secondBatch, 1, false)), []uint64{4})
	equal(t, offsets(f.poll(iggy.NextPollingStrategy(), 5, true)), []uint64{0, 1, 2, 3, 4})
	equal(t, offsets(f.poll(iggy.NextPollingStrategy(), 5, true)), []uint64{5, 6, 7})
}

func TestConsumerOffsets(t *testing.T) {
	f, ctx := newFixture(t, 2), t.Context()
	consumer, partition := iggy.NewSingleConsumer(id(t, "reader")), uint32(1)
	stored := func() *iggy.ConsumerOffsetInfo {
		return try(f.GetConsumerOffset(ctx, consumer, f.stream, f.topic, &partition)).must(t)
	}
	f.send(iggy.PartitionId(partition), 10, 10)

	check(t, f.StoreConsumerOffset(ctx, consumer, f.stream, f.topic, 6, &partition))
	equal(t, stored(), &iggy.ConsumerOffsetInfo{PartitionId: 1, CurrentOffset: 9, StoredOffset: 6})
	check(t, f.DeleteConsumerOffset(ctx, consumer, f.stream, f.topic, &partition))
	equal(t, stored(), nil)
}

func TestDeletingSegments(t *testing.T) {
	f := newFixture(t, 1, iggy.SegmentSizeOption(1<<20))
	for range 3 {
		f.send(iggy.PartitionId(0), 2, 600_000)
	}

	check(t, f.DeleteSegments(t.Context(), f.stream, f.topic, 0, 2))
	equal(t, offsets(f.poll(iggy.FirstPollingStrategy(), 10, false)), []uint64{4, 5})
}

func TestAGroupOfTwo(t *testing.T) {
	f, ctx := newFixture(t, 4), t.Context()
	for partition := range uint32(4) {
		f.send(iggy.PartitionId(partition), 5, 10)
	}
	group := id(t, try(f.CreateConsumerGroup(ctx, f.stream, f.topic, "readers")).must(t).Id)
	members := []iggy.Client{root(t), root(t)}
	for _, member := range members {
		check(t, member.JoinConsumerGroup(ctx, f.stream, f.topic, group))
	}
	equal(t, len(try(f.GetConsumerGroup(ctx, f.stream, f.topic, group)).must(t).Members), 2)

	read := make([]int, 4)
	for _, member := range members {
		owned := try(member.SyncConsumerGroup(ctx, f.stream, f.topic, group)).must(t).Partitions
		equal(t, len(owned), 2)
		for range 6 {
			polled := try(member.PollMessages(ctx, f.stream, f.topic, iggy.NewGroupConsumer(group),
				iggy.NextPollingStrategy(), 3, true, nil)).must(t)
			if len(polled.Messages) > 0 {
				equal(t, slices.Contains(owned, polled.PartitionId), true)
				read[polled.PartitionId] += len(polled.Messages)
			}
		}
	}
	equal(t, read, []int{5, 5, 5, 5})

	check(t, members[0].LeaveConsumerGroup(ctx, f.stream, f.topic, group))
	equal(t, try(f.GetConsumerGroups(ctx, f.stream, f.topic)).must(t)[0].MembersCount, 1)
	check(t, f.DeleteConsumerGroup(ctx, f.stream, f.topic, group))
	equal(t, len(try(f.GetConsumerGroups(ctx, f.stream, f.topic)).must(t)), 0)
}
