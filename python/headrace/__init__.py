"""An asyncio client for Headrace and Apache Iggy 0.9, with the names of the package apache-iggy."""

from headrace import _native
from headrace._client import IggyClient
from headrace._config import AutoLogin, TcpConfig, TcpReconnectionConfig
from headrace._consumer import IggyConsumer
from headrace._errors import IggyError, ProducerSendError
from headrace._headers import HeaderKey, HeaderValue, UserHeaders
from headrace._info import (
    CacheMetrics,
    CacheMetricsKey,
    ClientInfo,
    ClientInfoDetails,
    ConsumerGroup,
    ConsumerGroupDetails,
    ConsumerGroupInfo,
    ConsumerGroupMember,
    OptionSpec,
    Partition,
    PersonalAccessTokenInfo,
    RawPersonalAccessToken,
    SendMessagesConfirmation,
    SendMessagesResponse,
    Stats,
    Stream,
    StreamDetails,
    Topic,
    TopicDetails,
    UserInfo,
    UserInfoDetails,
    UserStatus,
)
from headrace._native import ReceiveMessage, SendMessage
from headrace._options import Durability
from headrace._other_transports import (
    HttpConfig,
    QuicConfig,
    QuicReconnectionConfig,
    WebSocketConfig,
    WebSocketFramingConfig,
    WebSocketReconnectionConfig,
)
from headrace._permissions import (
    GlobalPermissions,
    Permissions,
    StreamPermissions,
    TopicPermissions,
)
from headrace._producer import IggyProducer
from headrace._producer_config import (
    BackgroundProducerConfig,
    BackpressureMode,
    DirectProducerConfig,
    Partitioning,
    ProducerSharding,
)
from headrace._variants import (
    AutoCommit,
    AutoCommitAfter,
    AutoCommitWhen,
    Consumer,
    IggyExpiry,
    MaxTopicSize,
    PollingStrategy,
)

__version__ = _native.VERSION

__all__ = [
    "AutoCommit",
    "AutoCommitAfter",
    "AutoCommitWhen",
    "AutoLogin",
    "BackgroundProducerConfig",
    "BackpressureMode",
    "CacheMetrics",
    "CacheMetricsKey",
    "ClientInfo",
    "ClientInfoDetails",
    "Consumer",
    "ConsumerGroup",
    "ConsumerGroupDetails",
    "ConsumerGroupInfo",
    "ConsumerGroupMember",
    "DirectProducerConfig",
    "Durability",
    "GlobalPermissions",
    "HeaderKey",
    "HeaderValue",
    "HttpConfig",
    "IggyClient",
    "IggyConsumer",
    "IggyError",
    "IggyExpiry",
    "IggyProducer",
    "MaxTopicSize",
    "OptionSpec",
    "Partition",
    "Partitioning",
    "Permissions",
    "PersonalAccessTokenInfo",
    "PollingStrategy",
    "ProducerSendError",
    "ProducerSharding",
    "QuicConfig",
    "QuicReconnectionConfig",
    "RawPersonalAccessToken",
    "ReceiveMessage",
    "SendMessage",
    "SendMessagesConfirmation",
    "SendMessagesResponse",
    "Stats",
    "Stream",
    "StreamDetails",
    "StreamPermissions",
    "TcpConfig",
    "TcpReconnectionConfig",
    "Topic",
    "TopicDetails",
    "TopicPermissions",
    "UserHeaders",
    "UserInfo",
    "UserInfoDetails",
    "UserStatus",
    "WebSocketConfig",
    "WebSocketFramingConfig",
    "WebSocketReconnectionConfig",
]
