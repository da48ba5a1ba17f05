"""What each release promised, as that release itself wrote it down. See docs/compatibility.md."""
