"""What all the layers above speak of: experiments, programs, columns and findings."""
