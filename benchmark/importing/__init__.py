"""Results that were made elsewhere: readers for their files, and the format that stores them."""
