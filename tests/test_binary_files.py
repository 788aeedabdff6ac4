"""Images, HDF5 and raw bytes give back the values that were stored, or are refused."""

import re
import struct
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import png
import pytest
import tifffile
from PIL import Image

from ulpscope.errors import BadInput
from ulpscope.files.saved import read_saved, split_name

LEVELS = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
COLOURS = np.stack([LEVELS, LEVELS // 2, 255 - LEVELS], axis=-1)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(spec):
    return read_saved(*split_name(spec)).values


def assert_reads(spec, expected):
    np.testing.assert_array_equal(read(spec), expected, strict=True)


def assert_refused(spec, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        read(spec)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", [None, "zlib", "lzw", "packbits", "zstd"])
@pytest.mark.parametrize("dtype", "u1 i1 u2 i2 u4 i4 u8 f2 f4 f8".split())
def test_a_tiff_reads_alike_in_any_byte_order_and_compression(dtype, compression, order):
    # For an unsigned type the negative values wrap, and so have their top bit set.
    values = (LEVELS.astype(int) - 100).astype(dtype)
    predictor = compression == "lzw" and dtype != "u8"
    tifffile.imwrite("x.tif", values, byteorder=order, compression=compression, predictor=predictor)
    assert_reads("x.tif", values)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiff_in_which_zero_is_white_is_not_inverted(compression):
    tifffile.imwrite("x.tif", LEVELS, photometric="miniswhite", compression=compression)
    assert_reads("x.tif", LEVELS)


@pytest.mark.parametrize("metadata", [{}, None], ids=["described", "plain"])
def test_every_page_of_a_tiff_is_read_in_order(metadata):
    pages = np.stack([LEVELS + n for n in range(10)])
    with tifffile.TiffWriter("x.tif") as writer:
        for n, page in enumerate(pages):
            writer.write(page, metadata=metadata, compression="lzw" if n == 3 else None)
    assert_reads("x.tif", pages)
    assert_reads("x.tif:2", pages[1])


def test_a_mask_in_fax_compression_is_read():
    Image.fromarray(LEVELS % 3 == 0).save("x.tif", compression="group4")
    assert_reads("x.tif", (LEVELS % 3 == 0).astype(np.uint8))


def test_a_compressed_stack_from_another_library_is_read():
    first, second = (Image.fromarray(each) for each in (COLOURS, COLOURS[::-1]))
    first.save("x.tif", save_all=True, append_images=[second], compression="tiff_lzw")
    assert_reads("x.tif", np.stack([COLOURS, COLOURS[::-1]]))


@pytest.mark.parametrize(
    "options", [{}, {"imagej": True}, {"ome": True}, {"imagej": True, "truncate": True}], ids=str
)
def test_a_stack_keeps_the_axes_that_its_file_describes(options):
    values = np.arange(2 * 5 * 48, dtype=np.float32).reshape(2, 5, 6, 8)
    tifffile.imwrite("x.tif", values, **options)
    assert_reads("x.tif", values)


@pytest.mark.parametrize("other", [LEVELS[::2, ::2], LEVELS.astype(np.float32)])
def test_pages_that_are_unlike_must_be_chosen_from(other):
    for page in (LEVELS, other):
        tifffile.imwrite("x.tif", page, append=True, metadata=None)
    assert_refused("x.tif", "Choose one, as in FILE:2")
    assert_refused("x.tif:3", 'it has 2 page(s), and no "3"')
    assert_reads("x.tif:2", other)


def test_a_thumbnail_is_no_page():
    with tifffile.TiffWriter("x.tif") as writer:
        writer.write(LEVELS[::2, ::2], subfiletype=1, metadata=None)
        writer.write(LEVELS, metadata=None)
    assert_reads("x.tif", LEVELS)


@pytest.mark.parametrize("values", [COLOURS, np.stack([COLOURS, COLOURS[::-1]])])
def test_colours_stored_in_planes_come_on_the_last_axis(values):
    planes = np.moveaxis(values, -1, -3)
    tifffile.imwrite("x.tif", planes, photometric="rgb", planarconfig="separate")
    assert_reads("x.tif", values)


@pytest.mark.parametrize("name", ["x.tif", "x.png", "x.bmp"])
def test_a_palette_gives_its_colours(name):
    picture = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
    picture.putpalette(COLOURS.tobytes())
    picture.save(name)
    assert_reads(name, COLOURS)


def test_a_palette_of_16_bits_keeps_them():
    palette = np.arange(3 * 256, dtype=np.uint16).reshape(3, 256) * 85
    tifffile.imwrite("x.tif", LEVELS, photometric="palette", colormap=palette)
    assert_reads("x.tif", palette.T[LEVELS])


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
def test_a_png_of_any_depth_is_not_scaled(depth, interlace):
    values = (np.arange(48).reshape(6, 8) * 1301 % 2**depth).astype("u2" if depth > 8 else "u1")
    with open("x.png", "wb") as file:
        png.Writer(8, 6, greyscale=True, bitdepth=depth, interlace=interlace).write(
            file, values.tolist()
        )
    assert_reads("x.png", values)


def test_an_image_with_the_wrong_suffix_keeps_its_depth():
    deep = COLOURS.astype(np.uint16) * 251
    tifffile.imwrite("tiff.png", deep)
    png.from_array(deep.reshape(6, -1), "RGB;16").save("png.tif")
    assert_reads("tiff.png", deep)
    assert_reads("png.tif", deep)


def test_an_image_that_would_be_read_in_part_or_scaled_is_refused():
    first, second = (Image.fromarray(each) for each in (LEVELS, LEVELS + 1))
    first.save("x.png", save_all=True, append_images=[second])
    assert_refused("x.png", "it is an animation")
    first.save("y.png")
    assert_refused("y.png:2", '":2" chooses nothing')
    about = struct.pack("<IiiHH24x", 40, 2, 1, 1, 16)
    Path("x.bmp").write_bytes(struct.pack("<2sI4xI", b"BM", 58, 54) + about + b"\x01\x00\x02\x00")
    assert_refused("x.bmp", "levels of 5 or 6 bits")


def test_an_array_is_found_inside_hdf5_groups():
    with h5py.File("x.h5", "w") as file:
        file["run/last/x"] = LEVELS
        file["latest"] = h5py.SoftLink("/run/last/x")
    for spec in ("x.h5", "x.h5:run/last/x", "x.h5:/run/last/x", "x.h5:latest"):
        assert_reads(spec, LEVELS)
    assert_refused(
        "x.h5:run", "is a group or a struct, and an array is needed. It holds run/last/x"
    )
    assert_refused("x.h5:run/lst/x", 'Did you mean "run/last/x"?')
    with h5py.File("x.h5", "a") as file:
        file["y"] = 1.5
    assert_refused("x.h5", "say which array, as in FILE:NAME. It holds run/last/x, y")
    assert_reads("x.h5:y", np.array([1.5]))


def test_matlabs_indices_and_object_handles_do_not_pass_for_values():
    with h5py.File("sparse.mat", "w", userblock_size=512) as file:
        file["m/jc"] = np.zeros(4, np.uint64)
        file["m"].attrs["MATLAB_sparse"] = 3
    assert_refused("sparse.mat", "m is a sparse matrix")
    with h5py.File("object.mat", "w", userblock_size=512) as file:
        file["m"] = np.uint32([[0xDD000000, 2, 1, 1, 1, 1]])
        file["m"].attrs["MATLAB_object_decode"] = 3
    assert_refused("object.mat", "m holds no numbers")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("linked", "a link to other.h5:/x"),
        ("root/x", "a link to other.h5:/"),
        ("virtual", "lie in other files"),
    ],
)
def test_an_hdf5_array_that_lies_in_another_file_is_refused(name, message):
    with h5py.File("other.h5", "w") as file:
        file["x"] = LEVELS
    layout = h5py.VirtualLayout(LEVELS.shape, LEVELS.dtype)
    layout[:] = h5py.VirtualSource("other.h5", "x", LEVELS.shape)
    with h5py.File("x.h5", "w") as file:
        file["x"] = LEVELS + 1
        file["linked"] = h5py.ExternalLink("other.h5", "/x")
        file["root"] = h5py.ExternalLink("other.h5", "/")
        file.create_virtual_dataset("virtual", layout)
    assert_refused(f"x.h5:{name}", message)


@pytest.mark.parametrize(
    ("word", "layout"),
    [
        ("uint", "<4I"),
        ("unsigned", "<4I"),
        ("uint32_t", "<4I"),
        ("int", "<4i"),
        (">int", ">4i"),
        ("short", "<4h"),
        ("uchar", "<4B"),
        ("float", "<4f"),
        ("<float", "<4f"),
        (">float", ">4f"),
        (">half", ">4e"),
        ("double", "<4d"),
        (">f8", ">4d"),
        ("<u8", "<4Q"),
        (">complex64", ">4f"),
    ],
)
def test_raw_bytes_take_a_type_as_cuda_means_it(word, layout):
    Path("x.bin").write_bytes(struct.pack(layout, 1, 2, 3, 100))
    assert read(f"x.bin:{word}").ravel().tolist() == [1, 2, 3, 100]


def test_raw_bfloat16_is_the_top_half_of_a_float():
    Path("x.bin").write_bytes(struct.pack(">f", -1.5)[:2])
    assert read("x.bin:>bfloat16").astype(float).tolist() == [-1.5]


@pytest.mark.parametrize("word", ["long", ">long", "ulong", "char", "complex", "u8", "i8", "f16"])
def test_a_type_with_two_meanings_is_refused(word):
    Path("x.bin").write_bytes(bytes(32))
    assert_refused(f"x.bin:{word}", f'"{word.lstrip(">")}" could be')


def test_a_reader_is_imported_only_for_its_own_files():
    np.save("x.npy", LEVELS)
    program = (
        "import sys; from ulpscope.files.saved import read_saved, split_name;"
        "import ulpscope.model.experiment_file; read_saved(*split_name('x.npy'));"
        "print({'PIL', 'bs4', 'h5py', 'imagecodecs', 'tifffile', 'tomlkit'} & set(sys.modules))"
    )
    environment = {"PYTHONPATH": str(Path(__file__).parents[1] / "harness")}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert done.stdout == b"set()\n", done.stderr
