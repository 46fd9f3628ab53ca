from easyinput.protos import dataset_pb2 as _dataset_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar
from easyinput.protos.dataset_pb2 import DatasetConfig as DatasetConfig
from easyinput.protos.dataset_pb2 import Join as Join
from easyinput.protos.dataset_pb2 import Unnest as Unnest
from easyinput.protos.dataset_pb2 import Downsample as Downsample
from easyinput.protos.dataset_pb2 import BadRows as BadRows
from easyinput.protos.dataset_pb2 import NegativeSampler as NegativeSampler
from easyinput.protos.dataset_pb2 import NegativeSamplerV2 as NegativeSamplerV2
from easyinput.protos.dataset_pb2 import HardNegativeSampler as HardNegativeSampler
from easyinput.protos.dataset_pb2 import HardNegativeSamplerV2 as HardNegativeSamplerV2
from easyinput.protos.dataset_pb2 import PointwiseSampler as PointwiseSampler

DESCRIPTOR: _descriptor.FileDescriptor
