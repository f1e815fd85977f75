"""The few tags that are ever read. Any other may identify a person, so the lists only allow."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditor.data.images.dicom.files import read
from auditor.data.images.file_facts import LONGEST_FACT
from auditor.data.listing import Entry

PATIENT, NAME, ACCESSION = "PatientID", "PatientName", "AccessionNumber"
STUDY, SERIES, INSTANCE = "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"
ACQUISITION = (
    *("Modality", "Manufacturer", "ManufacturerModelName", "DetectorType", "Grid"),
    *("ViewPosition", "PatientPosition", "BodyPartExamined", "Laterality", "ImageLaterality"),
    *("KVP", "Exposure", "ExposureTime", "XRayTubeCurrent", "DistanceSourceToDetector"),
    *("PixelSpacing", "ImagerPixelSpacing", "SliceThickness", "ConvolutionKernel"),
    *("MagneticFieldStrength", "PhotometricInterpretation", "BitsStored"),
    *("PresentationIntentType", "LossyImageCompression", "TransferSyntaxUID"),
)
"""The search tries these unasked."""
ATTRIBUTES: tuple[str, ...] = (
    *("PatientSex", "PatientAge", "PatientSize", "PatientWeight", "EthnicGroup"),
    *("PregnancyStatus", "SmokingStatus", "InstitutionName", "StationName", *ACQUISITION),
)
UNITS = (PATIENT, NAME, ACCESSION, STUDY, SERIES, INSTANCE)
"""Their values only tell units apart, and are then dropped."""

_PLACEHOLDER = re.compile(
    r"(anon(ym(ous|i[sz]ed)?)?|unknown|none|null|removed|redacted|deidentified|test"
    r"|no|na|name|patient)*|xxx+"
)
_SHOWS_PATIENT = ("BurnedInAnnotation", "RecognizableVisualFeatures")
_A_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1}
_SLICED = ("CT", "MR", "PT")


@dataclass(frozen=True, slots=True, repr=False)
class Header:
    values: dict[str, str]
    """By keyword. An empty tag is left out."""
    is_slice: bool
    shows_patient: bool
    """It says that text or a face in the picture identifies the patient."""


Headers = dict[Path, Header]


def cells_of(entries: Iterable[Entry], headers: Headers, keyword: str) -> list[str]:
    found = (headers.get(entry.path) for entry in entries)
    return [header.values.get(keyword, "") if header else "" for header in found]


def is_placeholder(text: str) -> bool:
    """Whether an id or a name is only what an anonymiser leaves, such as `Anonymous^Patient`."""
    return bool(_PLACEHOLDER.fullmatch(squeezed(text)))


def keyword_for(name: str, among: tuple[str, ...]) -> str | None:
    """`view position` and `view_position` are `ViewPosition` too."""
    return next((keyword for keyword in among if squeezed(keyword) == squeezed(name)), None)


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def is_standard_tag(name: str) -> bool:
    from pydicom.datadict import keyword_dict

    return keyword_for(name, tuple(filter(None, keyword_dict))) is not None


def read_header(path: Path, keywords: set[str]) -> Header | None:
    """None for a damaged file."""
    try:
        data = read(path)
        return Header(
            values={keyword: text for keyword in keywords if (text := _text(data, keyword))},
            is_slice=_text(data, "Modality") in _SLICED
            or bool(_text(data, "ImagePositionPatient")),
            shows_patient=any(_text(data, tag).upper().startswith("Y") for tag in _SHOWS_PATIENT),
        )
    except Exception:
        return None


def _text(data: Any, keyword: str) -> str:
    if keyword == "TransferSyntaxUID":
        return str(getattr(data.file_meta.get(keyword), "keyword", ""))
    try:
        element = data[keyword]
    except Exception:  # It is absent or malformed, and the picture may yet be whole.
        return ""
    parts = list(element.value) if element.VM > 1 else [element.value] * element.VM
    if element.VR == "DS" and parts and isinstance(parts[0], float):
        return f"{parts[0]:g}"
    text = " ".join("".join(filter(str.isprintable, " ".join(map(str, parts)))).split())
    if keyword in UNITS:
        return "" if is_placeholder(text) else text
    if keyword == "PatientAge" and (age := re.fullmatch(r"(\d+) ?([DWMY])", text.upper())):
        return str(int(int(age[1]) / _A_YEAR[age[2]]))
    return text[:LONGEST_FACT]
