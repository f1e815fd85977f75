"""What identifies a patient in a DICOM file's tags reaches no output."""

import gzip
import io
import shutil
import zipfile

import numpy as np

from tests.dicom_files import save_twelve_bits
from tests.end_to_end.project import colour_model

PLANTED = (b"quillfeather", b"mrn55", b"19470312", b"20190704", b"9.8.7.6.5")


def plant(project, folder, numbers):
    for n in numbers:
        label = ("ant", "bee")[n % 2]
        save_twelve_bits(
            project.folder / folder / label / f"IM{n}",
            np.random.default_rng(n).integers(0, 256, (16, 16)),
            PatientName=f"Quillfeather^Ada{n}",
            PatientID=f"MRN55{n % 100:02}" + "x" * 70,  # Too long, which pydicom would quote.
            OtherPatientIDs="MRN55",
            AccessionNumber=f"MRN55-{n}",
            PatientBirthDate="19470312",
            StudyDate="20190704",
            SeriesInstanceUID=f"9.8.7.6.5.0{n}",
            ReferringPhysicianName="Quillfeather^Bo",
            InstitutionName="Quillfeather Clinic",
            SeriesDescription=f"For Dr Quillfeather {label}",
            PatientSex="FM"[n // 2 % 2],
            Manufacturer=("Acme", "Zenith")[n % 2],
            BurnedInAnnotation="YES" if n == 3 else "NO",
        )


def unpacked(content):
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        return b"".join(name.encode() + unpacked(archive.read(name)) for name in archive.namelist())
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content


def test_planted_names_and_ids_are_in_no_output(project, stand_ins, caplog, recwarn):
    plant(project, "images", range(44))
    plant(project, "train", [100, *range(160, 167)])  # The first is a patient of the audit.
    whole = (project.folder / "images/ant/IM2").read_bytes()
    (project.folder / "images/ant/cut.dcm").write_bytes(whole[:-100])
    data = {"audit": "images", "train": "train", "attributes": ["PatientSex"]}
    keys = {"model": colour_model(["ant", "bee"]), "analyses": None, "naming": {"null_draws": 0}}
    outcome = project.run(data=data, **keys)
    summary = outcome.record["data"]
    assert (summary["unit"], summary["overlapping"], summary["skipped"]) == ("PatientID", 1, 1)
    assert "Manufacturer = Acme" in outcome.words
    assert "burned into a picture can identify a patient" in outcome.words
    assert "such text is declared in 1 file." in outcome.words
    assert list(outcome.bundle.glob("evidence/*.jpg"))

    def say(*arguments, code=0):
        result = project.command(*arguments)
        assert result.code == code, result.console
        said.append(result.console)
        return result.console

    said = [outcome.console]
    for kind in ("junit", "sarif", "cyclonedx", "markdown", "images"):
        say("export", outcome.bundle, "--format", kind)
    put = say("archive", "put", outcome.bundle, "--store", project.folder / "store", "--pending")
    assert put.index("burned into") < put.index("is pending")
    say("check", project.spec(data=data | {"unit": "PatientName"}, **keys))
    say("check", project.spec(data=data | {"attributes": ["PatientName"]}, **keys), code=2)
    say("check", project.spec(data={"audit": "train/bee", "train": "train"}, **keys), code=2)
    shutil.copytree(project.folder / "train", project.folder / "again")
    assert "overlap" in say("check", project.spec(data=data | {"audit": "again"}, **keys), code=2)

    said += [caplog.text, *(str(warning.message) for warning in recwarn)]
    outputs = {f"message {n}": text.encode() for n, text in enumerate(said)}
    for folder in ("bundle", "store", "cache"):
        files = filter(lambda path: path.is_file(), (project.folder / folder).rglob("*"))
        outputs |= {str(path): unpacked(path.read_bytes()) for path in files}
    assert all(secret in whole.lower() for secret in PLANTED)
    assert not [(name, s) for name, got in outputs.items() for s in PLANTED if s in got.lower()]
