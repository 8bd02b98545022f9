//! The names of all streams and topics, kept from the change log alone.

use std::collections::BTreeMap;

use iggy::prelude::*;
use serde_json::json;

use crate::Outcome;

/// So that every scan and most catching up takes several pages.
const PAGE: u32 = 2;

#[derive(Default)]
pub struct Mirror {
    /// By the ids of a stream and, for a topic, of that.
    names: BTreeMap<(u32, Option<u32>), String>,
    cursor: Option<MetadataChangeCursor>,
}

impl Mirror {
    /// The names, and the status of each page that forced a rebuild.
    pub async fn catch_up(&mut self, client: &IggyClient) -> Outcome {
        let mut rebuilt_after = vec![];
        let mut query = MetadataChangesQuery {
            start: match self.cursor {
                Some(cursor) => MetadataChangeStart::After(cursor),
                None => MetadataChangeStart::Current(None),
            },
            groups: vec![MetadataChangeGroup::Streams, MetadataChangeGroup::Topics],
            limit: PAGE,
            ..Default::default()
        };
        loop {
            let page = client.get_metadata_changes(&query).await?;
            query.start = match page.status {
                MetadataChangeStatus::Behind => return Err("the server is behind".into()),
                MetadataChangeStatus::Expired | MetadataChangeStatus::Reset => {
                    rebuilt_after.push(format!("{:?}", page.status).to_lowercase());
                    self.names.clear();
                    MetadataChangeStart::Current(None)
                }
                MetadataChangeStatus::Ok => {
                    page.items.into_iter().for_each(|item| self.add(item));
                    page.records
                        .into_iter()
                        .for_each(|record| self.apply(record.change));
                    self.cursor = page.next;
                    if page.phase == MetadataChangePhase::Changes && !page.has_more {
                        break;
                    }
                    match page.current_page_token {
                        Some(token) => MetadataChangeStart::Current(Some(token)),
                        None => MetadataChangeStart::After(page.next.ok_or("no cursor")?),
                    }
                }
            };
        }
        let paths = self
            .names
            .iter()
            .map(|((stream, topic), name)| match topic {
                Some(_) => format!("{}/{name}", self.names[&(*stream, None)]),
                None => name.clone(),
            });
        Ok(json!({"names": paths.collect::<Vec<_>>(), "rebuilt_after": rebuilt_after}))
    }

    fn add(&mut self, item: MetadataCurrentItem) {
        match item {
            MetadataCurrentItem::Stream(it) => self.names.insert((it.stream_id, None), it.name),
            MetadataCurrentItem::Topic(it) => self
                .names
                .insert((it.stream_id, Some(it.topic_id)), it.name),
            other => panic!("an item that was not asked for: {other:?}"),
        };
    }

    fn apply(&mut self, change: MetadataChange) {
        use MetadataChange::*;
        match change {
            StreamCreated(it) | StreamUpdated(it) => {
                self.names.insert((it.stream_id, None), it.name);
            }
            TopicCreated(it) | TopicUpdated(it) => {
                self.names
                    .insert((it.stream_id, Some(it.topic_id)), it.name);
            }
            StreamDeleted(it) => self.names.retain(|(stream, _), _| *stream != it.stream_id),
            TopicDeleted(it) => {
                self.names.remove(&(it.stream_id, Some(it.topic_id)));
            }
            other => panic!("a change that was not asked for: {other:?}"),
        }
    }
}
