"""The model that finds downbeats in sequenced music."""
