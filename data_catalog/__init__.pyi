from .dataset import Dataset as Dataset
from .dataset import Figure as Figure
from .images import find_images as find_images
from .loader import open_dataset as open_dataset
from .puppets import draw_puppet as draw_puppet
