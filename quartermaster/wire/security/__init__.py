"""XML signatures on envelopes and documents."""
