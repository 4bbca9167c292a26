"""The Dataset: ids, fields, events, histories, and conditions over them."""
