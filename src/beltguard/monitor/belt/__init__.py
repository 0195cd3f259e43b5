"""The register of a belt's defects.

boxes --passes--> one Pass each time that a defect goes by --register--> Defect, at its place on the --loop
"""
