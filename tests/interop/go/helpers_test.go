// Package interop drives every operation of the official Go SDK against the server at
// HEADRACE_TEST_ADDRESS, whose root user must be iggy/iggy. ../test_go_sdk.py starts one.
package interop

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/apache/iggy/foreign/go/client"
	"github.com/apache/iggy/foreign/go/client/tcp"
	iggy "github.com/apache/iggy/foreign/go/contracts"
)

// result lets a call that returns a value and an error be checked in one expression.
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] {
	return result[T]{value, err}
}

func (r result[T]) must(t *testing.T) T {
	t.Helper()
	check(t, r.err)
	return r.value
}

func (r result[T]) fails(t *testing.T, want error) {
	t.Helper()
	if !errors.Is(r.err, want) {
		t.Fatalf("got error %v, want %v", r.err, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func id[T uint32 | string](t *testing.T, value T) iggy.Identifier {
	t.Helper()
	return try(iggy.NewIdentifier(value)).must(t)
}

func connect(t *testing.T) iggy.Client {
	t.Helper()
	address := os.Getenv("HEADRACE_TEST_ADDRESS")
	if address == "" {
		t.Fatal("HEADRACE_TEST_ADDRESS is not set")
	}
	c := try(client.NewIggyClient(client.WithTcp(tcp.WithServerAddress(address)))).must(t)
	check(t, c.Connect(t.Context()))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func login(t *testing.T, name, password string) iggy.Client {
	t.Helper()
	c := connect(t)
	try(c.LoginUser(t.Context(), name, password)).must(t)
	return c
}

func root(t *testing.T) iggy.Client {
	t.Helper()
	return login(t, "iggy", "iggy")
}

// fixture is a root client and a topic named "events" in a stream named after the test.
type fixture struct {
	iggy.Client
	t             *testing.T
	stream, topic iggy.Identifier
}

func newFixture(t *testing.T, partitions uint32, options ...iggy.HeaderEntry) fixture {
	t.Helper()
	f := fixture{Client: root(t), t: t}
	f.stream = id(t, try(f.CreateStream(t.Context(), t.Name())).must(t).Id)
	f.topic = id(t, try(f.CreateTopic(t.Context(), f.stream, "events", partitions,
		iggy.CompressionAlgorithmNone, iggy.IggyExpiryNeverExpire, 0, options...)).must(t).Id)
	return f
}

func (f fixture) details() *iggy.TopicDetails {
	f.t.Helper()
	return try(f.GetTopic(f.t.Context(), f.stream, f.topic)).must(f.t)
}

// send appends one batch of count messages, each padded to size bytes.
func (f fixture) send(to iggy.Partitioning, count, size int) iggy.SendMessagesConfirmation {
	f.t.Helper()
	batch := make([]iggy.IggyMessage, count)
	for i := range batch {
		batch[i] = try(iggy.NewIggyMessage(fmt.Appendf(nil, "%*d", size, i))).must(f.t)
	}
	reply := try(f.SendMessages(f.t.Context(), f.stream, f.topic, to, batch)).must(f.t)
	equal(f.t, len(reply.Confirmations), 1)
	return reply.Confirmations[0]
}

// poll reads partition 0 as the default consumer.
func (f fixture) poll(from iggy.PollingStrategy, count uint32, commit bool) []iggy.IggyMessage {
	f.t.Helper()
	return try(f.PollMessages(f.t.Context(), f.stream, f.topic, iggy.DefaultConsumer(), from,
		count, commit, new(uint32))).must(f.t).Messages
}

func offsets(messages []iggy.IggyMessage) (found []uint64) {
	for _, message := range messages {
		found = append(found, message.Header.Offset)
	}
	return found
}
