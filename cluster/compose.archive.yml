# Gives the three nodes one volume for the journal's archive. docs/archive.md has the commands.

x-archive: &archive
  volumes: ["archive:/archive"]

services:
  admin: *archive
  n1: *archive
  n2: *archive
  n3: *archive

volumes:
  archive:
