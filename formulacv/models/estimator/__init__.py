"""Other libraries' models behind a formula."""
