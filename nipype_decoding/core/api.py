"""The names that ``nipype_decoding`` itself offers."""

from nipype_decoding.core.analyses.decoding import decision_values as decision_values
from nipype_decoding.core.analyses.decoding import decode as decode
from nipype_decoding.core.analyses.decoding import decode_across as decode_across
from nipype_decoding.core.errors import InputError as InputError
from nipype_decoding.core.group.smoothing import smooth as smooth
from nipype_decoding.core.group.tests import group_test as group_test
from nipype_decoding.core.neighborhoods import Regions as Regions
from nipype_decoding.core.neighborhoods import Spheres as Spheres
from nipype_decoding.core.neighborhoods import WholeBrain as WholeBrain
from nipype_decoding.core.patterns import Patterns as Patterns
from nipype_decoding.core.splits import LeaveOut as LeaveOut
