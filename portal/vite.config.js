import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  build: {
    outDir: "../orchestrator/api/static",
    emptyOutDir: true,
    // The content security policy does not allow fonts in data: URLs.
    assetsInlineLimit: 0,
    // The main script is about 580 kB. Warn when it grows, and not in each user's first build.
    chunkSizeWarningLimit: 700,
  },
  server: { proxy: { "^/(api/|openapi.json)": "http://127.0.0.1:4000" } },
});
