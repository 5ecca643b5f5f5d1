"""The classes that users get back."""
