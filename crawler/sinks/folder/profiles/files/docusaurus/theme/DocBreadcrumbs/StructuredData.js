// The theme's own puts titles into a script element unescaped, where a title could end it and open another.
export default function StructuredData() {
  return null;
}
