"""The one `scorer` behind the command, HTTP and the library, and what is made of its scores."""
