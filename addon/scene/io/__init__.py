"""Files in and out: `.blend` files, motion capture formats and set-up files."""
