import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  // The content security policy does not allow fonts in data: URLs.
  build: { outDir: "../orchestrator/api/static", emptyOutDir: true, assetsInlineLimit: 0 },
  server: { proxy: { "^/(api/|openapi.json)": "http://127.0.0.1:4000" } },
});
