"""Label files, in the formats that people have them."""
