"""The HTTP entrances. They translate, and leave every decision to the services below."""
