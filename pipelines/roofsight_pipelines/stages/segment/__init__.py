"""The stages that find buildings."""
