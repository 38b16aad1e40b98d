"""Small files of the formats that no library at hand writes in one call."""

import struct
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

OBLIQUE = Rotation.from_euler("xyz", [12, -7, 20], degrees=True).as_matrix()


def itk_image(pixels, directions=OBLIQUE):
    image = sitk.GetImageFromArray(pixels)
    image.SetSpacing((0.8, 0.6, 2.5))
    image.SetOrigin((-40, 25, 110))
    image.SetDirection(np.ravel(directions).tolist())
    return image


def write_dicom(folder, image, series=1, name="IM{:04d}", tilt=0.0):
    """Write a CT series whose file names are in no spatial order, and list the files from the first slice on."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    directions = np.reshape(image.GetDirection(), (3, 3))
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.KeepOriginalImageUIDOn()
    files = []
    for index, number in enumerate(np.random.default_rng(0).permutation(image.GetDepth()).tolist()):
        plane = image[:, :, index]
        position = image.TransformContinuousIndexToPhysicalPoint((0, tilt * index, index))
        tags = {
            "0008|0060": "CT",
            "0008|103e": f"scan {series}",
            "0020|000e": f"1.2.3.{series}",
            "0020|0032": "\\".join(f"{value:.6f}" for value in position),
            "0020|0037": "\\".join(f"{value:.9f}" for value in directions.T[:2].ravel()),
        }
        for key, value in tags.items():
            plane.SetMetaData(key, value)
        files.append(Path(folder) / name.format(100 * series + number))
        writer.SetFileName(str(files[-1]))
        writer.Execute(plane)
    return files


def write_lif(path, volumes, spacing):
    """Write uint8 arrays with the axes czyx. `spacing` is in micrometres."""
    elements = ""
    blocks = b""
    for number, volume in enumerate(volumes):
        channels = "".join(
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity="" Min="0" '
            f'Max="255" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{at * volume[0].size}" BitInc="0"/>'
            for at in range(len(volume))
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{4 - axis}" NumberOfElements="{volume.shape[axis]}" Origin="0" Unit="m" '
            f'Length="{(volume.shape[axis] - 1) * step * 1e-6}" BytesInc="{volume.strides[axis]}" BitInc="0"/>'
            for axis, step in enumerate(spacing, 1)
        )
        name = f"MemBlock_{number}"
        elements += (
            f'<Element Name="Series{number}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{volume.size}" MemoryBlockID="{name}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 0, 0x2A, volume.size, 0x2A, len(name))
        blocks += name.encode("utf-16-le") + volume.tobytes()
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="project"><Children>{elements}</Children></Element>'
    xml += "</LMSDataContainerHeader>"
    Path(path).write_bytes(
        struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks
    )


def write_nd2(path, volume, spacing, names):
    """Write a uint16 array with the axes czyx. `spacing` is in micrometres, and the same along y and x."""
    count, depth, height, width = volume.shape
    attributes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": 2 * count * width, "uiComp": count}
    attributes |= {"uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": depth}
    channels = [{"sDescription": name, "pFluorescentProbe": {"m_sName": name}} for name in names]
    planes = {"uiCount": count, "sPlaneNew": {f"a{at}": channel for at, channel in enumerate(channels)}}
    chunks = {
        b"ImageAttributesLV!": _variant("SLxImageAttributes", attributes),
        b"ImageMetadataLV!": _variant(
            "SLxExperiment", {"eType": 4, "uLoopPars": {"uiCount": depth, "dZStep": float(spacing[0])}}
        ),
        b"ImageMetadataSeqLV|0!": _variant(
            "SLxPictureMetadata", {"bCalibrated": 1, "dCalibration": float(spacing[-1]), "sPicturePlanes": planes}
        ),
    }
    for index, frame in enumerate(np.moveaxis(volume, 0, -1)):
        chunks[f"ImageDataSeq|{index}!".encode()] = bytes(8) + frame.tobytes()
    end = b"ND2 CHUNK MAP SIGNATURE 0000001!"
    file = _chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"))
    listing = b""
    for name, data in chunks.items():
        listing += name + struct.pack("<QQ", len(file), len(data))
        file += _chunk(name.ljust(4072, b"\0"), data)
    Path(path).write_bytes(
        file + _chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", listing + end + struct.pack("<Q", len(file)))
    )


def _chunk(name, data):
    return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data


def _variant(name, value):
    """Encode a value as ND2 metadata."""
    kind = {int: 3, float: 6, str: 8, dict: 11}[type(value)]
    head = bytes([kind, len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if isinstance(value, str):
        return head + f"{value}\0".encode("utf-16-le")
    if not isinstance(value, dict):
        return head + struct.pack("<I" if isinstance(value, int) else "<d", value)
    items = b"".join(_variant(*item) for item in value.items())
    return head + struct.pack("<IQ", len(value), len(head) + 12 + len(items)) + items + bytes(8 * len(value))
