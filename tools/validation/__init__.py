"""What tools/validate runs: tasks from public studies, their scores, and the fits of weights."""
