"""Task lists: spec-kit, ralphex, Ralph, Task Master and plain checklists."""
