"""Usage SLAs as other systems write them."""
