services:
  gsv:
    build:
      context: .
      dockerfile: Containerfile
    init: true
    restart: unless-stopped
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - home:/data
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges=true
      # The real shell needs these three. Without them, gsv uses the emulated one.
      - seccomp=unconfined # Docker's filter forbids user namespaces and pivot_root
      - apparmor=unconfined # its profile forbids mounts
      - systempaths=unconfined # Linux mounts no new /proc while parts of the old one are masked

volumes:
  home:
