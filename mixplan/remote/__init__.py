"""Other systems: databases and object storage. Their libraries are optional, and they may be down."""
