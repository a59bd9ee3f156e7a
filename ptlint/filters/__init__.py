"""After the analysis: the findings that a project has chosen not to see."""
