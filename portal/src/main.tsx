import "@fontsource-variable/inter/wght.css";
import "./ui/theme.css";
import "./ui/parts.css";
import "./shell/shell.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { createBrowserRouter, RouterProvider } from "react-router";
import { queries } from "./api/queries";
import { App } from "./App";
import { restoreTheme } from "./shell/theme";
import { NavigationGuard } from "./ui/unsaved";

// Only this kind of router can hold back a navigation.
const router = createBrowserRouter([
  {
    path: "*",
    element: (
      <>
        <NavigationGuard />
        <App />
      </>
    ),
  },
]);

restoreTheme();
createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <RouterProvider router={router} />
  </QueryClientProvider>,
);
