"""Every public call, on each kind of input and at three sizes, beside what a user would write."""
