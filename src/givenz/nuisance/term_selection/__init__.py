"""Select functions of the controls that the starting basis lacks."""
