"""What tools/label-fit runs: drawing pairs of studies, fitting weights and scoring labels."""
