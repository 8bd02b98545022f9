//! The SDK's three ways to read: a poll, the partition reader, and a group's consumer.

use std::time::Duration;

use futures_util::StreamExt;
use iggy::prelude::*;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{Command, Outcome};

fn row(partition: u32, message: &IggyMessage) -> Value {
    let payload = String::from_utf8_lossy(&message.payload);
    json!([partition, message.header.offset, payload])
}

fn rows(batch: &PolledMessages) -> Vec<Value> {
    let messages = batch.messages.iter();
    messages.map(|each| row(batch.partition_id, each)).collect()
}

fn options(command: &Command) -> PollOptions {
    let mut options = PollOptions::wait(IggyDuration::from(Duration::from_secs(1)));
    options.count = command.number("count") as u32;
    if command.flag("commit_on_read") {
        options.commit = CommitPolicy::OnRead;
    }
    options
}

/// Partition 0, from its start or from where the last poll ended.
pub async fn poll(
    client: &IggyClient,
    command: &Command,
    continuation: &mut Option<PollingStrategy>,
) -> Outcome {
    let (stream, topic) = (command.identifier("stream"), command.identifier("topic"));
    let resumed = continuation.filter(|_| command.flag("resume"));
    let start = resumed.unwrap_or(PollingStrategy::first());
    let (consumer, options) = (Consumer::default(), PollOptions::default());
    let batch = client
        .poll_messages(&stream, &topic, 0, &consumer, &start, options)
        .await?;
    *continuation = Some(batch.continuation());
    Ok(json!(rows(&batch)))
}

enum Kind {
    Reader(PartitionReader),
    Member(IggyConsumer),
}

pub struct Source {
    kind: Kind,
    commits_by_hand: bool,
}

fn source(kind: Kind, command: &Command) -> Source {
    Source {
        kind,
        commits_by_hand: !command.flag("commit_on_read"),
    }
}

pub async fn open_reader(client: &IggyClient, command: &Command) -> Outcome<Source> {
    let (stream, topic) = (command.identifier("stream"), command.identifier("topic"));
    let reader = client
        .reader(&stream, &topic, &Consumer::new(command.identifier("name")))
        .partitions(0..command.number("partitions") as u32)
        .options(options(command))
        .build()
        .await?;
    Ok(source(Kind::Reader(reader), command))
}

pub async fn join(client: &IggyClient, command: &Command) -> Outcome<Source> {
    let (stream, topic) = (command.text("stream"), command.text("topic"));
    let mut consumer = client
        .consumer_group(command.text("name"), stream, topic)?
        .create_consumer_group_if_not_exists()
        .poll_options(options(command))
        .build();
    consumer.init().await?;
    Ok(source(Kind::Member(consumer), command))
}

impl Source {
    async fn next(&mut self) -> Result<(Vec<Value>, Option<Checkpoint>), ReadError> {
        match &mut self.kind {
            Kind::Reader(reader) => {
                let batch = reader.next().await?;
                Ok((rows(&batch), batch.checkpoint()))
            }
            Kind::Member(consumer) => {
                let received = consumer.next().await.expect("the consumer is open")?;
                let row = row(received.partition_id, &received.message);
                Ok((vec![row], Some(received.checkpoint())))
            }
        }
    }

    async fn commit(&self, checkpoint: Checkpoint) -> Result<(), IggyError> {
        match &self.kind {
            Kind::Reader(reader) => reader.commit(checkpoint).await,
            Kind::Member(consumer) => consumer.commit(checkpoint).await,
        }
    }

    /// What comes next, if it comes in time. Messages are committed.
    pub async fn read(&mut self, command: &Command) -> Value {
        let wait = Duration::from_millis(command.number("wait_ms"));
        let (messages, error) = match timeout(wait, self.next()).await {
            Err(_) => (vec![], None),
            Ok(Err(refusal)) => (vec![], Some(refusal.error)),
            Ok(Ok((messages, Some(checkpoint)))) if self.commits_by_hand => {
                (messages, self.commit(checkpoint).await.err())
            }
            Ok(Ok((messages, _))) => (messages, None),
        };
        json!({"messages": messages, "error": error.map(|error| error.to_string())})
    }

    pub async fn seek(&mut self, command: &Command) -> Result<(), IggyError> {
        let partition = command.number("partition") as u32;
        let start = PollingStrategy::offset(command.number("offset"));
        match &mut self.kind {
            Kind::Reader(reader) => reader.seek(partition, start).await,
            Kind::Member(consumer) => consumer.seek(partition, start).await,
        }
    }

    pub async fn close(self) -> Result<(), IggyError> {
        match self.kind {
            Kind::Reader(reader) => reader.close().await,
            Kind::Member(mut consumer) => consumer.shutdown().await,
        }
    }
}
