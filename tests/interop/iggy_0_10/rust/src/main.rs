//! Iggy's Rust SDK under a test's control: a command in JSON on each line of input, and its
//! result on a line of output. `../driver.py` takes the same commands.

mod mirror;
mod producing;
mod reading;

use std::error::Error;

use iggy::prelude::*;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

type Outcome<T = Value> = Result<T, Box<dyn Error>>;

struct Command(Value);

impl Command {
    fn text(&self, field: &str) -> &str {
        self.0[field].as_str().expect(field)
    }

    fn number(&self, field: &str) -> u64 {
        self.0[field].as_u64().expect(field)
    }

    fn flag(&self, field: &str) -> bool {
        self.0[field] == true
    }

    fn list(&self, field: &str) -> &[Value] {
        self.0[field].as_array().expect(field)
    }

    fn identifier(&self, field: &str) -> Identifier {
        Identifier::named(self.text(field)).expect(field)
    }
}

#[derive(Default)]
struct Driver {
    producer: Option<producing::Producer>,
    source: Option<reading::Source>,
    continuation: Option<PollingStrategy>,
    mirror: mirror::Mirror,
}

impl Driver {
    async fn run(&mut self, client: &IggyClient, command: &Command) -> Outcome {
        match command.text("do") {
            "create_stream" => return create_stream(client, command).await,
            "open_producer" => self.producer = Some(producing::open(client, command).await?),
            "send" => self.producer.as_ref().unwrap().send(command).await?,
            "close_producer" => return Ok(self.producer.take().unwrap().close().await),
            "new_producer_id" => return Ok(json!(client.next_producer_id().await?)),
            "send_numbered" => return producing::send_numbered(client, command).await,
            "poll" => return reading::poll(client, command, &mut self.continuation).await,
            "join" => self.source = Some(reading::join(client, command).await?),
            "open_reader" => self.source = Some(reading::open_reader(client, command).await?),
            "read" => return Ok(self.source.as_mut().unwrap().read(command).await),
            "seek" => self.source.as_mut().unwrap().seek(command).await?,
            "leave" => self.source.take().unwrap().close().await?,
            "mirror" => return self.mirror.catch_up(client).await,
            other => panic!("no command is named {other}"),
        }
        Ok(Value::Null)
    }
}

async fn create_stream(client: &IggyClient, command: &Command) -> Outcome {
    let options = StreamCreateOptions {
        encryption_key: Some(command.text("key").parse()?),
        ..Default::default()
    };
    let stream = client.create_stream(command.text("name"), &options).await?;
    Ok(json!(stream.encryption_key_fingerprint()))
}

#[tokio::main]
async fn main() -> Outcome<()> {
    let url = std::env::args().nth(1).ok_or("give the server's URL")?;
    let client = IggyClient::from_connection_string(&url)?;
    client.connect().await?;
    println!("{}", json!({"result": null}));

    let mut driver = Driver::default();
    let mut lines = BufReader::new(stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let command = Command(serde_json::from_str(&line)?);
        match driver.run(&client, &command).await {
            Ok(result) => println!("{}", json!({"result": result})),
            Err(error) => println!("{}", json!({"error": error.to_string()})),
        }
    }
    Ok(())
}
