from easyinput.protos import layout_pb2 as _layout_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DatasetConfig(_message.Message):
    __slots__ = ("input_type", "input_class", "input_fields", "auto_expand_input_fields", "label_fields", "label_sep", "label_dim", "sample_weight", "derived_fields", "joins", "filter", "train_filter", "eval_filter", "unnest", "downsample", "batch_size", "eval_batch_size", "drop_remainder", "num_epochs", "shuffle", "shuffle_buffer_size", "seed", "prefetch_size", "num_parallel_calls", "cache", "separator", "with_header", "multiline", "skip_above_header", "quoting", "encoding", "trim_spaces", "decimal_comma", "null_values", "allow_rounded_ids", "allow_bad_weights", "ids_as_stored", "data_compression_type", "ignore_error", "bad_rows", "decoder", "max_row_bytes", "max_expanded_fields", "max_expression_depth", "ignore_unused_options", "ignore_size_limits", "plain_listing", "allow_eval_in_train", "ignore_partitions", "file_shard", "shard", "chief_redundant", "selected_cols", "rtp_separator", "n_data_batch_tfrecord", "negative_sampler", "negative_sampler_in_memory", "negative_sampler_v2", "hard_negative_sampler", "hard_negative_sampler_v2", "pointwise_sampler", "candidate_lists", "channels", "history_split", "dense_packing")
    class InputType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        CSVInput: _ClassVar[DatasetConfig.InputType]
        TFRecordInput: _ClassVar[DatasetConfig.InputType]
        ParquetInput: _ClassVar[DatasetConfig.InputType]
        RTPInput: _ClassVar[DatasetConfig.InputType]
        BatchTFRecordInput: _ClassVar[DatasetConfig.InputType]
        PrebatchedTFRecordInput: _ClassVar[DatasetConfig.InputType]
        PackedTFRecordInput: _ClassVar[DatasetConfig.InputType]
        FeatureSpecInput: _ClassVar[DatasetConfig.InputType]
        JSONInput: _ClassVar[DatasetConfig.InputType]
        CSVInputV2: _ClassVar[DatasetConfig.InputType]
        CSVInputEx: _ClassVar[DatasetConfig.InputType]
        ParquetInputV2: _ClassVar[DatasetConfig.InputType]
        ParquetInputV3: _ClassVar[DatasetConfig.InputType]
        RTPInputV2: _ClassVar[DatasetConfig.InputType]
        OdpsInput: _ClassVar[DatasetConfig.InputType]
        OdpsInputV2: _ClassVar[DatasetConfig.InputType]
        OdpsInputV3: _ClassVar[DatasetConfig.InputType]
        OdpsRTPInput: _ClassVar[DatasetConfig.InputType]
        OdpsRTPInputV2: _ClassVar[DatasetConfig.InputType]
        HiveInput: _ClassVar[DatasetConfig.InputType]
        HiveRTPInput: _ClassVar[DatasetConfig.InputType]
        HiveParquetInput: _ClassVar[DatasetConfig.InputType]
        DataHubInput: _ClassVar[DatasetConfig.InputType]
        KafkaInput: _ClassVar[DatasetConfig.InputType]
        CriteoInput: _ClassVar[DatasetConfig.InputType]
    CSVInput: DatasetConfig.InputType
    TFRecordInput: DatasetConfig.InputType
    ParquetInput: DatasetConfig.InputType
    RTPInput: DatasetConfig.InputType
    BatchTFRecordInput: DatasetConfig.InputType
    PrebatchedTFRecordInput: DatasetConfig.InputType
    PackedTFRecordInput: DatasetConfig.InputType
    FeatureSpecInput: DatasetConfig.InputType
    JSONInput: DatasetConfig.InputType
    CSVInputV2: DatasetConfig.InputType
    CSVInputEx: DatasetConfig.InputType
    ParquetInputV2: DatasetConfig.InputType
    ParquetInputV3: DatasetConfig.InputType
    RTPInputV2: DatasetConfig.InputType
    OdpsInput: DatasetConfig.InputType
    OdpsInputV2: DatasetConfig.InputType
    OdpsInputV3: DatasetConfig.InputType
    OdpsRTPInput: DatasetConfig.InputType
    OdpsRTPInputV2: DatasetConfig.InputType
    HiveInput: DatasetConfig.InputType
    HiveRTPInput: DatasetConfig.InputType
    HiveParquetInput: DatasetConfig.InputType
    DataHubInput: DatasetConfig.InputType
    KafkaInput: DatasetConfig.InputType
    CriteoInput: DatasetConfig.InputType
    class FieldType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        INT32: _ClassVar[DatasetConfig.FieldType]
        INT64: _ClassVar[DatasetConfig.FieldType]
        STRING: _ClassVar[DatasetConfig.FieldType]
        FLOAT: _ClassVar[DatasetConfig.FieldType]
        DOUBLE: _ClassVar[DatasetConfig.FieldType]
        BOOL: _ClassVar[DatasetConfig.FieldType]
    INT32: DatasetConfig.FieldType
    INT64: DatasetConfig.FieldType
    STRING: DatasetConfig.FieldType
    FLOAT: DatasetConfig.FieldType
    DOUBLE: DatasetConfig.FieldType
    BOOL: DatasetConfig.FieldType
    class Quoting(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        RFC4180: _ClassVar[DatasetConfig.Quoting]
        NONE: _ClassVar[DatasetConfig.Quoting]
        BACKSLASH: _ClassVar[DatasetConfig.Quoting]
    RFC4180: DatasetConfig.Quoting
    NONE: DatasetConfig.Quoting
    BACKSLASH: DatasetConfig.Quoting
    class Decoder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        COMPILED: _ClassVar[DatasetConfig.Decoder]
        GRAPH: _ClassVar[DatasetConfig.Decoder]
    COMPILED: DatasetConfig.Decoder
    GRAPH: DatasetConfig.Decoder
    class Field(_message.Message):
        __slots__ = ("input_name", "input_type", "default_val", "input_dim", "input_shape", "user_define_fn", "cardinality", "label_vocab", "iso_time", "bracketed", "allow_absent", "null_values", "events_by", "event_rules")
        INPUT_NAME_FIELD_NUMBER: _ClassVar[int]
        INPUT_TYPE_FIELD_NUMBER: _ClassVar[int]
        DEFAULT_VAL_FIELD_NUMBER: _ClassVar[int]
        INPUT_DIM_FIELD_NUMBER: _ClassVar[int]
        INPUT_SHAPE_FIELD_NUMBER: _ClassVar[int]
        USER_DEFINE_FN_FIELD_NUMBER: _ClassVar[int]
        CARDINALITY_FIELD_NUMBER: _ClassVar[int]
        LABEL_VOCAB_FIELD_NUMBER: _ClassVar[int]
        ISO_TIME_FIELD_NUMBER: _ClassVar[int]
        BRACKETED_FIELD_NUMBER: _ClassVar[int]
        ALLOW_ABSENT_FIELD_NUMBER: _ClassVar[int]
        NULL_VALUES_FIELD_NUMBER: _ClassVar[int]
        EVENTS_BY_FIELD_NUMBER: _ClassVar[int]
        EVENT_RULES_FIELD_NUMBER: _ClassVar[int]
        input_name: str
        input_type: DatasetConfig.FieldType
        default_val: str
        input_dim: int
        input_shape: int
        user_define_fn: str
        cardinality: int
        label_vocab: _containers.RepeatedScalarFieldContainer[str]
        iso_time: bool
        bracketed: bool
        allow_absent: bool
        null_values: _containers.RepeatedScalarFieldContainer[str]
        events_by: _containers.RepeatedScalarFieldContainer[str]
        event_rules: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, input_name: _Optional[str] = ..., input_type: _Optional[_Union[DatasetConfig.FieldType, str]] = ..., default_val: _Optional[str] = ..., input_dim: _Optional[int] = ..., input_shape: _Optional[int] = ..., user_define_fn: _Optional[str] = ..., cardinality: _Optional[int] = ..., label_vocab: _Optional[_Iterable[str]] = ..., iso_time: bool = ..., bracketed: bool = ..., allow_absent: bool = ..., null_values: _Optional[_Iterable[str]] = ..., events_by: _Optional[_Iterable[str]] = ..., event_rules: _Optional[_Iterable[str]] = ...) -> None: ...
    class DerivedField(_message.Message):
        __slots__ = ("name", "expression")
        NAME_FIELD_NUMBER: _ClassVar[int]
        EXPRESSION_FIELD_NUMBER: _ClassVar[int]
        name: str
        expression: str
        def __init__(self, name: _Optional[str] = ..., expression: _Optional[str] = ...) -> None: ...
    INPUT_TYPE_FIELD_NUMBER: _ClassVar[int]
    INPUT_CLASS_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELDS_FIELD_NUMBER: _ClassVar[int]
    AUTO_EXPAND_INPUT_FIELDS_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELDS_FIELD_NUMBER: _ClassVar[int]
    LABEL_SEP_FIELD_NUMBER: _ClassVar[int]
    LABEL_DIM_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    DERIVED_FIELDS_FIELD_NUMBER: _ClassVar[int]
    JOINS_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    TRAIN_FILTER_FIELD_NUMBER: _ClassVar[int]
    EVAL_FILTER_FIELD_NUMBER: _ClassVar[int]
    UNNEST_FIELD_NUMBER: _ClassVar[int]
    DOWNSAMPLE_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    EVAL_BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    DROP_REMAINDER_FIELD_NUMBER: _ClassVar[int]
    NUM_EPOCHS_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_FIELD_NUMBER: _ClassVar[int]
    SHUFFLE_BUFFER_SIZE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    PREFETCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    NUM_PARALLEL_CALLS_FIELD_NUMBER: _ClassVar[int]
    CACHE_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    WITH_HEADER_FIELD_NUMBER: _ClassVar[int]
    MULTILINE_FIELD_NUMBER: _ClassVar[int]
    SKIP_ABOVE_HEADER_FIELD_NUMBER: _ClassVar[int]
    QUOTING_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    TRIM_SPACES_FIELD_NUMBER: _ClassVar[int]
    DECIMAL_COMMA_FIELD_NUMBER: _ClassVar[int]
    NULL_VALUES_FIELD_NUMBER: _ClassVar[int]
    ALLOW_ROUNDED_IDS_FIELD_NUMBER: _ClassVar[int]
    ALLOW_BAD_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    IDS_AS_STORED_FIELD_NUMBER: _ClassVar[int]
    DATA_COMPRESSION_TYPE_FIELD_NUMBER: _ClassVar[int]
    IGNORE_ERROR_FIELD_NUMBER: _ClassVar[int]
    BAD_ROWS_FIELD_NUMBER: _ClassVar[int]
    DECODER_FIELD_NUMBER: _ClassVar[int]
    MAX_ROW_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPANDED_FIELDS_FIELD_NUMBER: _ClassVar[int]
    MAX_EXPRESSION_DEPTH_FIELD_NUMBER: _ClassVar[int]
    IGNORE_UNUSED_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_SIZE_LIMITS_FIELD_NUMBER: _ClassVar[int]
    PLAIN_LISTING_FIELD_NUMBER: _ClassVar[int]
    ALLOW_EVAL_IN_TRAIN_FIELD_NUMBER: _ClassVar[int]
    IGNORE_PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    FILE_SHARD_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    CHIEF_REDUNDANT_FIELD_NUMBER: _ClassVar[int]
    SELECTED_COLS_FIELD_NUMBER: _ClassVar[int]
    RTP_SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    N_DATA_BATCH_TFRECORD_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_IN_MEMORY_FIELD_NUMBER: _ClassVar[int]
    NEGATIVE_SAMPLER_V2_FIELD_NUMBER: _ClassVar[int]
    HARD_NEGATIVE_SAMPLER_FIELD_NUMBER: _ClassVar[int]
    HARD_NEGATIVE_SAMPLER_V2_FIELD_NUMBER: _ClassVar[int]
    POINTWISE_SAMPLER_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_LISTS_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    HISTORY_SPLIT_FIELD_NUMBER: _ClassVar[int]
    DENSE_PACKING_FIELD_NUMBER: _ClassVar[int]
    input_type: DatasetConfig.InputType
    input_class: str
    input_fields: _containers.RepeatedCompositeFieldContainer[DatasetConfig.Field]
    auto_expand_input_fields: bool
    label_fields: _containers.RepeatedScalarFieldContainer[str]
    label_sep: _containers.RepeatedScalarFieldContainer[str]
    label_dim: _containers.RepeatedScalarFieldContainer[int]
    sample_weight: str
    derived_fields: _containers.RepeatedCompositeFieldContainer[DatasetConfig.DerivedField]
    joins: _containers.RepeatedCompositeFieldContainer[Join]
    filter: str
    train_filter: str
    eval_filter: str
    unnest: Unnest
    downsample: Downsample
    batch_size: int
    eval_batch_size: int
    drop_remainder: bool
    num_epochs: int
    shuffle: bool
    shuffle_buffer_size: int
    seed: int
    prefetch_size: int
    num_parallel_calls: int
    cache: bool
    separator: str
    with_header: bool
    multiline: bool
    skip_above_header: bool
    quoting: DatasetConfig.Quoting
    encoding: str
    trim_spaces: bool
    decimal_comma: bool
    null_values: _containers.RepeatedScalarFieldContainer[str]
    allow_rounded_ids: bool
    allow_bad_weights: bool
    ids_as_stored: bool
    data_compression_type: str
    ignore_error: bool
    bad_rows: BadRows
    decoder: DatasetConfig.Decoder
    max_row_bytes: int
    max_expanded_fields: int
    max_expression_depth: int
    ignore_unused_options: bool
    ignore_size_limits: bool
    plain_listing: bool
    allow_eval_in_train: bool
    ignore_partitions: bool
    file_shard: bool
    shard: bool
    chief_redundant: bool
    selected_cols: str
    rtp_separator: str
    n_data_batch_tfrecord: int
    negative_sampler: NegativeSampler
    negative_sampler_in_memory: NegativeSampler
    negative_sampler_v2: NegativeSamplerV2
    hard_negative_sampler: HardNegativeSampler
    hard_negative_sampler_v2: HardNegativeSamplerV2
    pointwise_sampler: PointwiseSampler
    candidate_lists: _layout_pb2.CandidateLists
    channels: _containers.RepeatedCompositeFieldContainer[_layout_pb2.Channel]
    history_split: _layout_pb2.HistorySplit
    dense_packing: _layout_pb2.DensePacking
    def __init__(self, input_type: _Optional[_Union[DatasetConfig.InputType, str]] = ..., input_class: _Optional[str] = ..., input_fields: _Optional[_Iterable[_Union[DatasetConfig.Field, _Mapping]]] = ..., auto_expand_input_fields: bool = ..., label_fields: _Optional[_Iterable[str]] = ..., label_sep: _Optional[_Iterable[str]] = ..., label_dim: _Optional[_Iterable[int]] = ..., sample_weight: _Optional[str] = ..., derived_fields: _Optional[_Iterable[_Union[DatasetConfig.DerivedField, _Mapping]]] = ..., joins: _Optional[_Iterable[_Union[Join, _Mapping]]] = ..., filter: _Optional[str] = ..., train_filter: _Optional[str] = ..., eval_filter: _Optional[str] = ..., unnest: _Optional[_Union[Unnest, _Mapping]] = ..., downsample: _Optional[_Union[Downsample, _Mapping]] = ..., batch_size: _Optional[int] = ..., eval_batch_size: _Optional[int] = ..., drop_remainder: bool = ..., num_epochs: _Optional[int] = ..., shuffle: bool = ..., shuffle_buffer_size: _Optional[int] = ..., seed: _Optional[int] = ..., prefetch_size: _Optional[int] = ..., num_parallel_calls: _Optional[int] = ..., cache: bool = ..., separator: _Optional[str] = ..., with_header: bool = ..., multiline: bool = ..., skip_above_header: bool = ..., quoting: _Optional[_Union[DatasetConfig.Quoting, str]] = ..., encoding: _Optional[str] = ..., trim_spaces: bool = ..., decimal_comma: bool = ..., null_values: _Optional[_Iterable[str]] = ..., allow_rounded_ids: bool = ..., allow_bad_weights: bool = ..., ids_as_stored: bool = ..., data_compression_type: _Optional[str] = ..., ignore_error: bool = ..., bad_rows: _Optional[_Union[BadRows, _Mapping]] = ..., decoder: _Optional[_Union[DatasetConfig.Decoder, str]] = ..., max_row_bytes: _Optional[int] = ..., max_expanded_fields: _Optional[int] = ..., max_expression_depth: _Optional[int] = ..., ignore_unused_options: bool = ..., ignore_size_limits: bool = ..., plain_listing: bool = ..., allow_eval_in_train: bool = ..., ignore_partitions: bool = ..., file_shard: bool = ..., shard: bool = ..., chief_redundant: bool = ..., selected_cols: _Optional[str] = ..., rtp_separator: _Optional[str] = ..., n_data_batch_tfrecord: _Optional[int] = ..., negative_sampler: _Optional[_Union[NegativeSampler, _Mapping]] = ..., negative_sampler_in_memory: _Optional[_Union[NegativeSampler, _Mapping]] = ..., negative_sampler_v2: _Optional[_Union[NegativeSamplerV2, _Mapping]] = ..., hard_negative_sampler: _Optional[_Union[HardNegativeSampler, _Mapping]] = ..., hard_negative_sampler_v2: _Optional[_Union[HardNegativeSamplerV2, _Mapping]] = ..., pointwise_sampler: _Optional[_Union[PointwiseSampler, _Mapping]] = ..., candidate_lists: _Optional[_Union[_layout_pb2.CandidateLists, _Mapping]] = ..., channels: _Optional[_Iterable[_Union[_layout_pb2.Channel, _Mapping]]] = ..., history_split: _Optional[_Union[_layout_pb2.HistorySplit, _Mapping]] = ..., dense_packing: _Optional[_Union[_layout_pb2.DensePacking, _Mapping]] = ...) -> None: ...

class Join(_message.Message):
    __slots__ = ("path", "key", "table_key", "table", "on_missing", "time", "table_time", "in_export", "separator", "prefix", "allow_no_match", "export_only")
    class OnMissing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        DEFAULTS: _ClassVar[Join.OnMissing]
        DROP: _ClassVar[Join.OnMissing]
        BAD_ROW: _ClassVar[Join.OnMissing]
    DEFAULTS: Join.OnMissing
    DROP: Join.OnMissing
    BAD_ROW: Join.OnMissing
    PATH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    ON_MISSING_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TABLE_TIME_FIELD_NUMBER: _ClassVar[int]
    IN_EXPORT_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    ALLOW_NO_MATCH_FIELD_NUMBER: _ClassVar[int]
    EXPORT_ONLY_FIELD_NUMBER: _ClassVar[int]
    path: str
    key: _containers.RepeatedScalarFieldContainer[str]
    table_key: _containers.RepeatedScalarFieldContainer[str]
    table: DatasetConfig
    on_missing: Join.OnMissing
    time: str
    table_time: str
    in_export: bool
    separator: str
    prefix: str
    allow_no_match: bool
    export_only: bool
    def __init__(self, path: _Optional[str] = ..., key: _Optional[_Iterable[str]] = ..., table_key: _Optional[_Iterable[str]] = ..., table: _Optional[_Union[DatasetConfig, _Mapping]] = ..., on_missing: _Optional[_Union[Join.OnMissing, str]] = ..., time: _Optional[str] = ..., table_time: _Optional[str] = ..., in_export: bool = ..., separator: _Optional[str] = ..., prefix: _Optional[str] = ..., allow_no_match: bool = ..., export_only: bool = ...) -> None: ...

class Unnest(_message.Message):
    __slots__ = ("fields", "separator", "max_rows")
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    MAX_ROWS_FIELD_NUMBER: _ClassVar[int]
    fields: _containers.RepeatedScalarFieldContainer[str]
    separator: str
    max_rows: int
    def __init__(self, fields: _Optional[_Iterable[str]] = ..., separator: _Optional[str] = ..., max_rows: _Optional[int] = ...) -> None: ...

class Downsample(_message.Message):
    __slots__ = ("where", "keep", "reweight")
    WHERE_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    REWEIGHT_FIELD_NUMBER: _ClassVar[int]
    where: str
    keep: float
    reweight: bool
    def __init__(self, where: _Optional[str] = ..., keep: _Optional[float] = ..., reweight: bool = ...) -> None: ...

class BadRows(_message.Message):
    __slots__ = ("action", "max_fraction", "quarantine_path", "only_unlabelled")
    class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        FAIL: _ClassVar[BadRows.Action]
        SKIP: _ClassVar[BadRows.Action]
    FAIL: BadRows.Action
    SKIP: BadRows.Action
    ACTION_FIELD_NUMBER: _ClassVar[int]
    MAX_FRACTION_FIELD_NUMBER: _ClassVar[int]
    QUARANTINE_PATH_FIELD_NUMBER: _ClassVar[int]
    ONLY_UNLABELLED_FIELD_NUMBER: _ClassVar[int]
    action: BadRows.Action
    max_fraction: float
    quarantine_path: str
    only_unlabelled: bool
    def __init__(self, action: _Optional[_Union[BadRows.Action, str]] = ..., max_fraction: _Optional[float] = ..., quarantine_path: _Optional[str] = ..., only_unlabelled: bool = ...) -> None: ...

class NegativeSampler(_message.Message):
    __slots__ = ("input_path", "num_sample", "num_eval_sample", "item_id_field", "attr_fields", "attr_delimiter", "field_delimiter", "allow_unmatched", "table", "table_key", "weight_field")
    INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    ALLOW_UNMATCHED_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_FIELD_NUMBER: _ClassVar[int]
    input_path: str
    num_sample: int
    num_eval_sample: int
    item_id_field: str
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    attr_delimiter: str
    field_delimiter: str
    allow_unmatched: bool
    table: DatasetConfig
    table_key: str
    weight_field: str
    def __init__(self, input_path: _Optional[str] = ..., num_sample: _Optional[int] = ..., num_eval_sample: _Optional[int] = ..., item_id_field: _Optional[str] = ..., attr_fields: _Optional[_Iterable[str]] = ..., attr_delimiter: _Optional[str] = ..., field_delimiter: _Optional[str] = ..., allow_unmatched: bool = ..., table: _Optional[_Union[DatasetConfig, _Mapping]] = ..., table_key: _Optional[str] = ..., weight_field: _Optional[str] = ...) -> None: ...

class NegativeSamplerV2(_message.Message):
    __slots__ = ("user_input_path", "item_input_path", "pos_edge_input_path", "user_id_field", "num_sample", "num_eval_sample", "item_id_field", "attr_fields", "attr_delimiter", "field_delimiter", "allow_unmatched", "exclude_positives", "table", "table_key", "weight_field")
    USER_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    ITEM_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    POS_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    ALLOW_UNMATCHED_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_POSITIVES_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_FIELD_NUMBER: _ClassVar[int]
    user_input_path: str
    item_input_path: str
    pos_edge_input_path: str
    user_id_field: str
    num_sample: int
    num_eval_sample: int
    item_id_field: str
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    attr_delimiter: str
    field_delimiter: str
    allow_unmatched: bool
    exclude_positives: bool
    table: DatasetConfig
    table_key: str
    weight_field: str
    def __init__(self, user_input_path: _Optional[str] = ..., item_input_path: _Optional[str] = ..., pos_edge_input_path: _Optional[str] = ..., user_id_field: _Optional[str] = ..., num_sample: _Optional[int] = ..., num_eval_sample: _Optional[int] = ..., item_id_field: _Optional[str] = ..., attr_fields: _Optional[_Iterable[str]] = ..., attr_delimiter: _Optional[str] = ..., field_delimiter: _Optional[str] = ..., allow_unmatched: bool = ..., exclude_positives: bool = ..., table: _Optional[_Union[DatasetConfig, _Mapping]] = ..., table_key: _Optional[str] = ..., weight_field: _Optional[str] = ...) -> None: ...

class HardNegativeSampler(_message.Message):
    __slots__ = ("user_input_path", "item_input_path", "hard_neg_edge_input_path", "num_hard_sample", "user_id_field", "num_sample", "num_eval_sample", "item_id_field", "attr_fields", "attr_delimiter", "field_delimiter", "allow_unmatched", "exclude_positives", "table", "table_key", "weight_field")
    USER_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    ITEM_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    HARD_NEG_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_HARD_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    ALLOW_UNMATCHED_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_POSITIVES_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_FIELD_NUMBER: _ClassVar[int]
    user_input_path: str
    item_input_path: str
    hard_neg_edge_input_path: str
    num_hard_sample: int
    user_id_field: str
    num_sample: int
    num_eval_sample: int
    item_id_field: str
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    attr_delimiter: str
    field_delimiter: str
    allow_unmatched: bool
    exclude_positives: bool
    table: DatasetConfig
    table_key: str
    weight_field: str
    def __init__(self, user_input_path: _Optional[str] = ..., item_input_path: _Optional[str] = ..., hard_neg_edge_input_path: _Optional[str] = ..., num_hard_sample: _Optional[int] = ..., user_id_field: _Optional[str] = ..., num_sample: _Optional[int] = ..., num_eval_sample: _Optional[int] = ..., item_id_field: _Optional[str] = ..., attr_fields: _Optional[_Iterable[str]] = ..., attr_delimiter: _Optional[str] = ..., field_delimiter: _Optional[str] = ..., allow_unmatched: bool = ..., exclude_positives: bool = ..., table: _Optional[_Union[DatasetConfig, _Mapping]] = ..., table_key: _Optional[str] = ..., weight_field: _Optional[str] = ...) -> None: ...

class HardNegativeSamplerV2(_message.Message):
    __slots__ = ("user_input_path", "item_input_path", "pos_edge_input_path", "hard_neg_edge_input_path", "num_hard_sample", "user_id_field", "num_sample", "num_eval_sample", "item_id_field", "attr_fields", "attr_delimiter", "field_delimiter", "allow_unmatched", "exclude_positives", "table", "table_key", "weight_field")
    USER_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    ITEM_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    POS_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    HARD_NEG_EDGE_INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    NUM_HARD_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_EVAL_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    FIELD_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    ALLOW_UNMATCHED_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_POSITIVES_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_FIELD_NUMBER: _ClassVar[int]
    user_input_path: str
    item_input_path: str
    pos_edge_input_path: str
    hard_neg_edge_input_path: str
    num_hard_sample: int
    user_id_field: str
    num_sample: int
    num_eval_sample: int
    item_id_field: str
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    attr_delimiter: str
    field_delimiter: str
    allow_unmatched: bool
    exclude_positives: bool
    table: DatasetConfig
    table_key: str
    weight_field: str
    def __init__(self, user_input_path: _Optional[str] = ..., item_input_path: _Optional[str] = ..., pos_edge_input_path: _Optional[str] = ..., hard_neg_edge_input_path: _Optional[str] = ..., num_hard_sample: _Optional[int] = ..., user_id_field: _Optional[str] = ..., num_sample: _Optional[int] = ..., num_eval_sample: _Optional[int] = ..., item_id_field: _Optional[str] = ..., attr_fields: _Optional[_Iterable[str]] = ..., attr_delimiter: _Optional[str] = ..., field_delimiter: _Optional[str] = ..., allow_unmatched: bool = ..., exclude_positives: bool = ..., table: _Optional[_Union[DatasetConfig, _Mapping]] = ..., table_key: _Optional[str] = ..., weight_field: _Optional[str] = ...) -> None: ...

class PointwiseSampler(_message.Message):
    __slots__ = ("user_id_field", "item_id_field", "num_sample", "num_items", "exclude_positives", "input_path", "attr_fields", "attr_delimiter", "allow_unmatched", "copy_item_fields", "ignore_weights", "table", "table_key", "weight_field")
    USER_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    ITEM_ID_FIELD_FIELD_NUMBER: _ClassVar[int]
    NUM_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    NUM_ITEMS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_POSITIVES_FIELD_NUMBER: _ClassVar[int]
    INPUT_PATH_FIELD_NUMBER: _ClassVar[int]
    ATTR_FIELDS_FIELD_NUMBER: _ClassVar[int]
    ATTR_DELIMITER_FIELD_NUMBER: _ClassVar[int]
    ALLOW_UNMATCHED_FIELD_NUMBER: _ClassVar[int]
    COPY_ITEM_FIELDS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    TABLE_KEY_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_FIELD_NUMBER: _ClassVar[int]
    user_id_field: str
    item_id_field: str
    num_sample: int
    num_items: int
    exclude_positives: bool
    input_path: str
    attr_fields: _containers.RepeatedScalarFieldContainer[str]
    attr_delimiter: str
    allow_unmatched: bool
    copy_item_fields: bool
    ignore_weights: bool
    table: DatasetConfig
    table_key: str
    weight_field: str
    def __init__(self, user_id_field: _Optional[str] = ..., item_id_field: _Optional[str] = ..., num_sample: _Optional[int] = ..., num_items: _Optional[int] = ..., exclude_positives: bool = ..., input_path: _Optional[str] = ..., attr_fields: _Optional[_Iterable[str]] = ..., attr_delimiter: _Optional[str] = ..., allow_unmatched: bool = ..., copy_item_fields: bool = ..., ignore_weights: bool = ..., table: _Optional[_Union[DatasetConfig, _Mapping]] = ..., table_key: _Optional[str] = ..., weight_field: _Optional[str] = ...) -> None: ...
