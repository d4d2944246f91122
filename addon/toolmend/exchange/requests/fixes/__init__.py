"""The changes. Each mends every instance of one fault, and leaves a request without that fault alone."""
