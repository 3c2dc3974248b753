"""Raw captures and configs of TI's boards."""
