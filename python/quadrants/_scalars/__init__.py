"""The scalar types, and what each operator means on them."""
