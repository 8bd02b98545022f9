//! The high-level producer in each of its modes, and batches that the caller numbers.

use std::pin::Pin;
use std::sync::{Arc, Mutex};

use iggy::clients::producer_error_callback::{ErrorCallback, ErrorCtx};
use iggy::prelude::*;
use serde_json::{Value, json};

use crate::{Command, Outcome};

/// Why background sends were given up.
#[derive(Clone, Debug, Default)]
struct Failures(Arc<Mutex<Vec<String>>>);

impl ErrorCallback for Failures {
    fn call(&self, context: ErrorCtx) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        self.0.lock().unwrap().push(context.cause.to_string());
        Box::pin(async {})
    }
}

fn messages(command: &Command) -> Result<Vec<IggyMessage>, IggyError> {
    let payloads = command.list("payloads").iter();
    payloads
        .map(|each| each.as_str().unwrap().parse())
        .collect()
}

/// To partition 0. Gives the offset that the server confirms.
pub async fn send_numbered(client: &IggyClient, command: &Command) -> Outcome {
    let (stream, topic) = (command.identifier("stream"), command.identifier("topic"));
    let (id, sequence) = (command.number("producer"), command.number("sequence"));
    let producer = BatchProducer::new(id, 0, sequence as u32).ok_or("no such producer")?;
    let reply = client
        .send_producer_messages(&stream, &topic, 0, producer, &mut messages(command)?)
        .await?;
    Ok(json!(reply.confirmations[0].base_offset))
}

pub struct Producer {
    inner: IggyProducer,
    failures: Failures,
}

pub async fn open(client: &IggyClient, command: &Command) -> Outcome<Producer> {
    let failures = Failures::default();
    let mut builder = client.producer(command.text("stream"), command.text("topic"))?;
    if command.flag("background") {
        let config =
            BackgroundConfig::builder().error_callback(Arc::new(Box::new(failures.clone())));
        builder = builder.background(config.build());
    }
    if command.flag("idempotent") {
        builder = builder.idempotent();
    }
    let inner = builder.build();
    inner.init().await?;
    Ok(Producer { inner, failures })
}

impl Producer {
    pub async fn send(&self, command: &Command) -> Outcome<()> {
        match self.inner.send(messages(command)?).await {
            Err(IggyError::ProducerSendFailed { cause, .. }) => Err(cause),
            other => Ok(other.map(drop)?),
        }
    }

    pub async fn close(self) -> Value {
        self.inner.shutdown().await;
        json!(*self.failures.0.lock().unwrap())
    }
}
