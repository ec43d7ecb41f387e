"""The chosen model as a PEST user would have set it up, for PESTPP-GLM and PESTPP-IES."""
