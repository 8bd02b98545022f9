// The replies of the HTTP API, as far as the console reads them. Only the type check uses this.

/** An integer that a number cannot hold exactly arrives as its digits. BigInt() takes both. */
type U64 = number | string;

type Child = Node | string | number | null | undefined | false | Child[];
type Query = Record<string, string | number | bigint | boolean | undefined>;
type Options = Record<string, { value: string; explicit: boolean } | undefined>;

interface Resource {
  id: number;
  name: string;
  created_at: number;
  size: string;
  messages_count: U64;
  options: Options;
}

interface Stream extends Resource {
  topics_count: number;
  topics: Topic[];
}

interface Topic extends Resource {
  message_expiry: U64;
  partitions_count: number;
  partitions: Partition[];
}

interface Partition {
  id: number;
  size: string;
  messages_count: U64;
  segments_count: number;
  current_offset: U64;
  context: { incarnation: U64 };
}

interface OptionSpec {
  key: string;
  kind: string;
  updatable: boolean;
  default_value: number[];
  description: string;
}

interface HeaderPart {
  kind: string;
  value: string;
}

interface Header {
  key: HeaderPart;
  value: HeaderPart;
}

interface PolledMessage {
  header: { id: U64; offset: U64; timestamp: U64; payload_length: number };
  payload: string;
  user_headers: Header[] | string;
}

interface Message {
  partition: number;
  offset: bigint;
  time: number;
  id: U64;
  size: number;
  /** In base64. Only the start of a large one. */
  payload: string;
  headers: Header[] | string;
}

interface GroupRow {
  protocol: "iggy" | "kafka";
  name: string;
  group_id: number;
  stream_id: number;
  stream: string;
  topic_id: number;
  topic: string;
  members_count: number;
  lag: U64;
  partitions: GroupPartition[];
}

interface GroupPartition {
  partition_id: number;
  next_offset: U64 | null;
  end_offset: U64;
  lag: U64;
}

interface Change {
  op: U64;
  ordinal: number;
  timestamp: number;
  kind: string;
  actor_user_id?: number;
  [field: string]: any;
}

interface BarrierTopic {
  stream: string | null;
  topic: string | null;
  kafka_name: string;
}

interface Barrier {
  name: string;
  topics: BarrierTopic[];
  interval: U64 | null;
  retained_cuts: number;
  pin: boolean;
  last_epoch: U64 | null;
  last_complete_epoch: U64 | null;
  cuts_count: number;
}

interface Cut {
  epoch: U64;
  triggered_at: number;
  completed_at: number;
  status: "complete" | "partial";
  topics: (BarrierTopic & { partitions: { partition_id: number; next_offset: U64 }[] })[];
  missing: { kafka_name: string; partition_id: number }[];
}

/** Flags by the name of each right. A stream's also has `topics`, by id. */
type Rights = Record<string, any>;

interface UserPermissions {
  global: Rights;
  streams: Record<string, Rights> | null;
}

interface User {
  id: number;
  username: string;
  created_at: number;
  status: "active" | "inactive";
  permissions: UserPermissions | null;
}

interface TokenInfo {
  name: string;
  expiry_at: U64 | null;
}
