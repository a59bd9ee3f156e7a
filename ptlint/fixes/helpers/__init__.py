"""Code that fixes copy into the fixed project. ptlint itself never calls it."""
