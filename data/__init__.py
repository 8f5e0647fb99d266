"""The bundled CSV files; `formulacv.load_data` reads them."""
