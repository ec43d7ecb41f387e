"""The site whose model is an existing PEST setup."""
