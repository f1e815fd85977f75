"""DICOM files, through pydicom, which is imported only once such a file is met."""
