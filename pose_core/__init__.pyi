from .errors import InputError as InputError
from .skeleton import HUMAN as HUMAN
from .skeleton import Part as Part
from .skeleton import Skeleton as Skeleton
from .states import StateGrid as StateGrid
