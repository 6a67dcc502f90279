"""Code that runs in worker processes and in the template that they are forked from."""
