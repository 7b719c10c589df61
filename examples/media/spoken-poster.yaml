id: spoken-poster
kind: sequential
steps:
  - ref: voicemail
  - ref: poster
    input: "{{voicemail.text}}"
