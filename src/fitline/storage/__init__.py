"""The model file's format, and writing files so that none is ever seen half done."""
