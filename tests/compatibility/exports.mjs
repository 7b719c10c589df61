// Prints the facts of the TypeScript SDK in the current folder, as surface.py has them.
import { createRequire } from "node:module";

const require = createRequire(`${process.cwd()}/`);
const ts = require("typescript");
const entries = Object.entries(require("./package.json").exports).map(([path, { types }]) => ({
  name: `typescript${path.slice(1)}`,
  file: types.replace("dist", "src").replace(".d.ts", ".ts"),
}));
const { config } = ts.readConfigFile("tsconfig.json", ts.sys.readFile);
const { options } = ts.parseJsonConfigFileContent(config, ts.sys, process.cwd());
const program = ts.createProgram(entries.map(({ file }) => file), options);
const checker = program.getTypeChecker();

function isOursAndPublic({ declarations: [first] = [] }) {
  if (!first || first.getSourceFile().fileName.includes("node_modules")) return false;
  const isPrivate = ts.getCombinedModifierFlags(first) & ts.ModifierFlags.Private;
  return !isPrivate && !(first.name && ts.isPrivateIdentifier(first.name));
}

function printParameters(name, type) {
  const [signature] = [...type.getCallSignatures(), ...type.getConstructSignatures()];
  signature?.parameters.forEach(({ valueDeclaration: parameter }, position) => {
    console.log(`${name}(${position})`);
    if (!parameter || checker.isOptionalParameter(parameter) || parameter.dotDotDotToken) return;
    console.log(`${name} needs ${position}`);
  });
}

for (const entry of entries) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry.file));
  for (const exported of checker.getExportsOfModule(module)) {
    const isAlias = exported.flags & ts.SymbolFlags.Alias;
    const symbol = isAlias ? checker.getAliasedSymbol(exported) : exported;
    const name = `${entry.name} ${exported.name}`;
    console.log(name);
    printParameters(name, checker.getTypeOfSymbol(symbol));
    for (const member of checker.getDeclaredTypeOfSymbol(symbol).getProperties()) {
      if (!isOursAndPublic(member)) continue;
      console.log(`${name}.${member.name}`);
      printParameters(`${name}.${member.name}`, checker.getTypeOfSymbol(member));
    }
  }
}
