"""A forecast: the field's usual level × how this season differs × the pattern within the field."""
